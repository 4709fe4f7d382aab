"""The function around a block's code: its parameters, its scratch memory and its ways out."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.backend.cpu.abi import PADDING, Worker
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.backend.cpu.tallies import Tally
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.host import Effort, Processor
from lanewise.backend.llvm.writer import Function, Module, Operand, i64, literal
from lanewise.ir import ops, polling
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Allocation, Trait
from lanewise.ir.types import GLOBAL


def _aligned(size: int, to: int = 64) -> int:
    return -(-size // to) * to


def _unwritten_in(known: KnownOnCpu) -> Callable[[Value], bool]:
    """A kernel that has fences or unbounded loops may be waiting for the host's writes."""
    every_op, aliasing = list(known.kernel.body.walk()), known.aliasing
    written = [op.operands[0] for op in every_op if op.opcode.traits & Trait.WRITES]
    loops = (op for op in every_op if op.opcode is ops.LOOP)
    waits = any(op.opcode is ops.FENCE for op in every_op) or any(map(polling.watched, loops))
    return lambda at: (
        at.type is GLOBAL and not waits and not any(aliasing.may_overlap(at, x) for x in written)
    )


class Plan(NamedTuple):
    processor: Processor
    effort: Effort
    busiest: Container[Op] = ()
    """The ops that are worth long code."""
    swapped: bool = False
    """The kernel's x and y axes of the block are the launch's y and x."""


class Frame:
    """Scratch memory holds the static allocations, then an area for each warp, then the dynamic."""

    def __init__(self, known: KnownOnCpu, entry: str, plan: Plan, sites: list[Op]) -> None:
        kernel, self.to_test = known.kernel, known.looseness.to_test
        self.kernel, self.processor, self.busiest = kernel, plan.processor, plan.busiest
        self._swapped = plan.swapped
        self.is_hot = plan.effort in (Effort.FULL, Effort.PACKING)
        """Speed matters more than the time to compile."""
        # Packed into the widest vectors, a thread's own values need more shuffles than they save.
        bits = 256 if plan.effort is Effort.PACKING else 512
        attributes = f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}"'
        # Without a frame pointer LLVM cannot align the stack, and spills straddle cache lines.
        attributes += ' "frame-pointer"="all"'
        self.f = f = Function(Module(), entry, "i1", ["ptr", "i64", "i64"], attributes)
        self.worker = f.parameters[0]
        self.sites = sites
        """The ops that report to the runtime, by the number that they report."""
        self.block = self.warp = i64(0)
        self.block_index: list[Operand] = []
        self._stop, self._next_block = f.label(), f.label()
        self._tallies: dict[tuple[str, str], Tally] = {}
        self._offsets: dict[Allocation, int] = {}
        self._static_bytes = self._bytes_per_warp = 0
        self._fuel = f.variable(Worker.FUEL.get(f, self.worker))
        self._scratch = Worker.SCRATCH.get(f, self.worker)
        self._grid = [Worker(Worker.GRID_X + axis).get(f, self.worker) for axis in range(3)]
        self._invariants = f.gap()
        self._unwritten = _unwritten_in(known) if self.is_hot else None

    @contextmanager
    def each_block(self) -> Iterator[None]:
        """Counts along the grid's axes, since a short block costs less than dividing would."""
        f, (first, end) = self.f, self.f.parameters[1:]
        row = f.binary("udiv", first, self._grid[0])
        x, y = f.binary("urem", first, self._grid[0]), f.binary("urem", row, self._grid[1])
        counters = [f.variable(n) for n in (x, y, f.binary("udiv", row, self._grid[1]))]
        with f.counting(first, end) as (self.block, _):
            self.block_index = [f.resize(f.load("i64", counter), "i32") for counter in counters]
            yield
            f.begin(self._next_block)
            with f.block() as counted:
                for counter, extent in zip(counters, self._grid, strict=True):
                    f.jump_if(f.compare("ne", f.update(counter, "add", i64(1)), extent), counted)
                    f.store(counter, i64(0))

    def leave_unless(self, suited: Operand) -> None:
        """Hands a block that hot code does not suit to the general code."""
        f, tally = self.f, Worker.SUITED.address(self.f, self.worker)
        with f.when(f.invert(suited), rarely=True):
            f.update(tally, "sub", i64(1))
            Worker.FUEL.set(f, self.worker, f.load("i64", self._fuel))
            general, end = Worker.GENERAL.get(f, self.worker, "ptr"), f.binary("add", self.block, 1)
            f.jump_if(f.call("i1", general, self.worker, self.block, end), self._stop)
            f.store(self._fuel, Worker.FUEL.get(f, self.worker))
            f.jump(self._next_block)
        f.update(tally, "add", i64(1))

    def finish(self) -> int:
        """Ends the function, and gives the bytes of scratch that it needs besides the dynamic."""
        f = self.f
        Worker.FUEL.set(f, self.worker, f.load("i64", self._fuel))
        with f.block() as end:
            f.store(stopped := f.stack("i1"), literal("i1", 0))
            f.jump(end)
            f.begin(self._stop)
            f.store(stopped, literal("i1", 1))
        for tally in self._tallies.values():
            tally.empty()
        f.finish(f.load("i1", stopped))
        per_warp = _aligned(self._bytes_per_warp)
        size = self._static_bytes + per_warp * self.kernel.warps
        layout = {"warp_areas": self._static_bytes, "per_warp": per_warp, "dynamic": size}
        f.prologue += [f"%{name} = add i64 {number}, 0" for name, number in layout.items()]
        return size + 2 * PADDING

    def leaf(self, op: Op) -> Operand:
        """The value of an op that has no operands and is the same in all lanes."""
        f, element = self.f, arithmetic.element_of(op.result.type)
        match op.opcode:
            case ops.BLOCK_IDX:
                return self.block_index[int(op.attribute)]
            case ops.BLOCK_DIM:
                return literal(element, self.kernel.block[op.attribute])
            case ops.WARP_ID:
                return f.resize(self.warp, element)
        with f.filling(self._invariants):
            match op.opcode:
                case ops.GRID_DIM:
                    return f.resize(self._grid[op.attribute], element)
                case ops.DYNAMIC_SHARED_SIZE:
                    return Worker.SHARED_BYTES.get(f, self.worker)
                case ops.PARAM:
                    words = Worker.PARAMETERS.get(f, self.worker, "ptr")
                    return f.load(element, f.index(words, "i64", op.attribute.position))
            return self._allocation(op.attribute)

    def _allocation(self, allocation: Allocation) -> Operand:
        f = self.f
        if allocation.data is not None:
            return f.cast("ptrtoint", f.module.bytes(allocation.data), "i64")
        if allocation.size is None:
            return f.binary("add", self._scratch, Operand("i64", "%dynamic"))
        if allocation not in self._offsets:
            self._offsets[allocation] = self._static_bytes
            self._static_bytes += _aligned(allocation.size)
        return f.binary("add", self._scratch, self._offsets[allocation])

    def thread_index(self, thread: Operand, axis: int) -> Operand:
        """Agrees with `uniformity.thread_index`, also past the block's end."""
        block = self.kernel.block
        if axis and math.prod(block[axis:]) == 1:
            return thread.like(0)
        index = self.f.binary("udiv", thread, math.prod(block[:axis]))
        return (
            index
            if math.prod(block[axis + 1 :]) == 1
            else self.f.binary("urem", index, block[axis])
        )

    def reserve_per_warp(self, size: int) -> int:
        offset = _aligned(self._bytes_per_warp, min(size, 64))
        self._bytes_per_warp = offset + size
        return offset

    def in_warp_area(self, offset: int) -> Operand:
        f = self.f
        areas = f.index(f.pointer(self._scratch), "i8", Operand("i64", "%warp_areas"))
        area = f.index(areas, "i8", f.binary("mul", self.warp, Operand("i64", "%per_warp")))
        return f.index(area, "i8", offset)

    def spend(self, work: Operand) -> None:
        """Now and then lets the runtime wake more threads, or stop the kernel."""
        f = self.f
        with f.when(f.compare("slt", f.update(self._fuel, "sub", work), 0), rarely=True):
            fuel = f.call("i64", Worker.POLL.get(f, self.worker, "ptr"), self.worker)
            f.store(self._fuel, fuel)
            f.jump_if(f.compare("slt", fuel, 0), self._stop)

    def tally(self, kind: str, element: str) -> Tally:
        if (kind, element) not in self._tallies:
            self._tallies[kind, element] = Tally(self.f, kind, element)
        return self._tallies[kind, element]

    def has_blocks(self, count: int) -> Operand:
        f, (x, y, z) = self.f, self._grid
        with f.filling(self._invariants):
            return f.compare("sge", f.binary("mul", f.binary("mul", x, y), z), count)

    def is_invariant(self, load: Op) -> bool:
        """Whether nothing writes there. LLVM cannot tell our arrays apart by itself."""
        return self._unwritten is not None and self._unwritten(load.operands[0])

    def site(self, op: Op) -> Operand:
        self.sites.append(op)
        return i64(len(self.sites) - 1)

    def fault(self, op: Op, lane: Operand, index: Operand, extent: Operand) -> None:
        f = self.f
        thread = f.binary("add", f.binary("mul", self.warp, self.kernel.warp_size), lane)
        if self._swapped:
            y, x, z = (self.thread_index(thread, axis) for axis in range(3))
            rows, columns, _ = self.kernel.block
            thread = f.binary(
                "add", f.binary("mul", f.binary("add", f.binary("mul", z, rows), y), columns), x
            )
        details = self.site(op), self.block, thread, index, extent
        f.call("void", Worker.FAULT.get(f, self.worker, "ptr"), self.worker, *details)
        f.jump(self._stop)

    def print(self, op: Op, operands: list[Operand]) -> None:
        f = self.f
        operands = [self.site(op), *operands]
        words = f.stack("i64", len(operands))
        for position, operand in enumerate(operands):
            f.store(f.index(words, "i64", position), operand)
        callee = Worker.PRINT.get(f, self.worker, "ptr")
        stop = f.call("i1", callee, self.worker, words, i64(len(operands)))
        f.jump_if(stop, self._stop, rarely=True)

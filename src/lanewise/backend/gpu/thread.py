"""Writes a kernel as one LLVM function: what a single thread does."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.ranges import Ranges
from lanewise.backend.gpu.code import Interface
from lanewise.backend.gpu.division import Divisions
from lanewise.backend.gpu.lines import Lines
from lanewise.backend.gpu.lowering import lower
from lanewise.backend.gpu.memory import Memory
from lanewise.backend.gpu.parameters import entry_parameters, used_parameters
from lanewise.backend.gpu.printing import write_print
from lanewise.backend.gpu.sharing import Sharing
from lanewise.backend.gpu.unrolling import stepped
from lanewise.backend.gpu.values import Values
from lanewise.backend.gpu.vendor import Vendor
from lanewise.backend.llvm.writer import Function, Module, Operand, i64, literal, symbol
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import ANY_BLOCK, Op, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import BOOL, I32
from lanewise.passes.editing import size

_MEMORY = (ops.ALLOC, ops.OFFSET, *ops.ACCESSES)
_MAX_UNROLLED_OPS = 1024
_FEW_PASSES = 8
_FIRST_FREE_METADATA = 110
_UNUSABLE_NAME = re.compile(r"_?|\d.*|lanewise_.*|__nv_.*|vprintf|WARP_SZ|function_name|inlined_at")


def write_kernel(vendor: Vendor) -> tuple[str, Interface]:
    """Takes a vendor's tidy kernel, lowers it in place, and gives the text of an LLVM module."""
    return _Thread(vendor).write()


def _entry_name(vendor: Vendor) -> str:
    if vendor.options.signature:
        return vendor.options.signature.name
    name, variables = symbol(vendor.kernel.name), {x.name for x in vendor.options.embedded}
    return f"kernel_{name}" if _UNUSABLE_NAME.fullmatch(name) or name in variables else name


class _Edge(NamedTuple):
    """The values that one way into a block brings."""

    label: str
    operands: list[Operand]


class _Thread:
    def __init__(self, vendor: Vendor) -> None:
        self.vendor, self.kernel, self.waiting = vendor, vendor.kernel, lower(vendor)
        kernel, options, ranges = vendor.kernel, vendor.options, Ranges(vendor.kernel)
        self.sharing = Sharing(kernel, self.waiting.polls)
        self.divisions = Divisions(None if options.signature else kernel, ranges)
        self.declared = entry_parameters(vendor, self.sharing, self.divisions)
        self.entry = _entry_name(vendor)
        self.f = f = Function(
            Module(),
            self.entry,
            f"{vendor.calling_convention} void",
            [f"{x.element} {x.attributes}" for x in self.declared.values()],
            " ".join(["convergent", *(f'"{x}"="{y}"' for x, y in vendor.attributes().items())]),
        )
        self.values = Values(f, vendor, ranges)
        self.memory = Memory(self.values, vendor, self.sharing)
        passed = zip(self.declared.items(), f.parameters, strict=True)
        self.given = {key: Operand(x.element, operand.name) for (key, x), operand in passed}
        stopping = (op for op in kernel.body.walk() if op.opcode in (ops.CHECK, ops.TRAP))
        self.sites = {op: number for number, op in enumerate(stopping)}
        self.faults: list[_Edge] = []
        self.fault_label = f.label()
        self.metadata_numbers = itertools.count(_FIRST_FREE_METADATA)
        self.lines = Lines(f, self.metadata_numbers) if options.lineinfo else None

    def write(self) -> tuple[str, Interface]:
        f, used = self.f, used_parameters(self.kernel)
        embedded = self.vendor.options.embedded
        variables = [x for x in embedded if x.space != "param" and x.position in used]
        self.given |= {x.position: self.memory.variable(x) for x in variables}
        for op in self.kernel.body.ops[:-1]:
            self.op(op)
        f.finish()
        if self.faults:
            f.do(f"{self.fault_label}:")
            self.vendor.fault(f, self.merged(self.faults), self.waiting.polls)
        pointers = {n: op.result for n, op in used.items() if op.result.type.kind == "pointer"}
        interface = Interface(
            self.entry,
            tuple(x.parameter for x in self.declared.values()),
            tuple(variables),
            frozenset(n for n, pointer in pointers.items() if self.sharing.is_written(pointer)),
            tuple(self.sites),
            self.waiting.splits_barriers,
        )
        return self.lines.attached(str(f.module)) if self.lines else str(f.module), interface

    def move_to(self, op: Op) -> None:
        if self.lines:
            self.lines.move_to(op.location)

    # Control flow

    def edge(self, operands: list[Operand]) -> _Edge:
        """Starts a block whose name is known, to branch from."""
        label = self.f.label()
        self.f.begin(label)
        return _Edge(label, operands)

    def passing(self, values: Sequence[Value], targets: Sequence[Value]) -> list[Operand]:
        pairs = zip(values, targets, strict=True)
        return [self.values.get(value, self.values.held_as(target)) for value, target in pairs]

    def merged(self, edges: list[_Edge]) -> list[Operand]:
        slots = zip(*(edge.operands for edge in edges), strict=True)
        return [self.f.value(slot[0].element, _phi(slot, edges)) for slot in slots]

    def bind(self, values: Sequence[Value], operands: Sequence[Operand]) -> None:
        for value, operand in zip(values, operands, strict=True):
            self.values.bind(value, operand)

    def branch(self, op: Op) -> None:
        f, edges = self.f, []
        labels, after = (f.label(), f.label()), f.label()
        f.do(f"br {self.values.get(op.operands[0])}, label %{labels[0]}, label %{labels[1]}")
        for label, arm in zip(labels, op.regions, strict=True):
            f.do(f"{label}:")
            for inner in arm.ops[:-1]:
                self.op(inner)
            edges.append(self.edge(self.passing(arm.yielded, op.results)))
            f.do(f"br label %{after}")
        f.do(f"{after}:")
        self.bind(op.results, self.merged(edges))

    def loop(self, op: Op) -> None:
        f, values, body, count = self.f, self.values, op.regions[0], op.operands[0]
        limit = values.get(count, values.held_as(count))
        room, stride = self.countdown(op)
        carried, top, after = body.arguments[1:], f.label(), f.label()
        exits: list[_Edge] = []

        def leave_if(condition: Operand, results: Sequence[Value]) -> None:
            exits.append(self.edge(self.passing(results, op.results)))
            f.jump_if(condition, after)

        leave_if(
            f.compare("slt", room, 0) if stride else f.compare("sle", limit, 0), op.operands[1:]
        )
        entry = self.edge([room, limit.like(0), *self.passing(op.operands[1:], carried)])
        f.begin(top)
        phis = f.gap()
        current = [Operand(first.element, f"%{f.label()}") for first in entry.operands]
        self.bind(body.arguments, current[1:])
        for inner in body.ops[:-1]:
            if inner.opcode is ops.BREAK_IF:
                leave_if(values.get(inner.operands[0]), inner.operands[1:])
            else:
                self.op(inner)
        self.move_to(op)
        left = f.binary("sub nsw", current[0], stride) if stride else room
        following = f.binary("add nuw nsw", current[1], 1)
        # The test is at the end, since a carried value's range holds only in passes that run.
        if stride:
            leave_if(f.compare("slt", left, 0), body.yielded)
        elif count.number != ops.FOREVER:
            leave_if(f.compare("sge", following, limit), body.yielded)
        edges = [entry, self.edge([left, following, *self.passing(body.yielded, carried)])]
        f.do(f"br label %{top}{self.unrolling(op)}\n{after}:")
        slots = zip(current, *(edge.operands for edge in edges), strict=True)
        phis += [f"{own.name} = {_phi(slot, edges)}" for own, *slot in slots]
        self.bind(op.results, self.merged(exits))

    def countdown(self, loop: Op) -> tuple[Operand, Operand | None]:
        """The room and the step of a loop that has them."""
        values, parts = self.values, stepped(loop, self.values.ranges)
        if parts is None:
            return i64(0), None
        element = "i32" if all(map(values.is_small, parts)) else "i64"
        return values.get(parts[0], element), values.get(parts[1], element)

    def unrolling(self, loop: Op) -> str:
        count = loop.operands[0].number
        if count is not None and count * size(loop) <= _MAX_UNROLLED_OPS:
            hint = "full"
        elif self.values.ranges[loop.operands[0]].high < _FEW_PASSES:
            # This reaches ptxas, which would unroll what is left over from an unrolled loop.
            hint = "disable"
        else:
            return ""
        node = f"!{next(self.metadata_numbers)}"
        text = f'{node} = distinct !{{{node}, !{{!"llvm.loop.unroll.{hint}"}}}}'
        self.f.module.declarations[node] = text
        return f", !llvm.loop {node}"

    def fault_if(self, op: Op, condition: Operand, index: Operand, extent: Operand) -> None:
        self.faults.append(self.edge([i64(self.sites[op]), index, extent]))
        self.f.jump_if(condition, self.fault_label, rarely=True)

    # Other ops

    def op(self, op: Op) -> None:
        self.move_to(op)
        if op.opcode is ops.IF:
            self.branch(op)
        elif op.opcode is ops.LOOP:
            self.loop(op)
        elif op.opcode in ops.VERBATIM:
            operands = [self.values.get(operand) for operand in op.operands]
            self.bind(op.results, self.vendor.verbatim(self.f, op, operands))
        elif (result := self.plain(op)) and op.results:
            self.values.bind(op.result, result)

    def plain(self, op: Op) -> Operand | None:
        f, values, opcode = self.f, self.values, op.opcode
        types = [value.type for value in (*op.operands, *op.results)]
        if any(type.shape for type in types):
            raise self.unsupported(op)
        if opcode in _MEMORY or (opcode is ops.BITCAST and any(x.kind == "pointer" for x in types)):
            return self.memory.emit(op)
        if opcode.traits & Trait.WAITS_FOR_BLOCK:
            vote = values.get(op.operands[0]) if op.operands else None
            return self.vendor.barrier(f, vote, self.waiting.aligned_barriers and not self.sites)
        if opcode is ops.BLOCK_DIM:
            return self.block_extent(op.attribute)
        if op in self.divisions:
            dividend, divisor = (values.get(operand, "i32") for operand in op.operands)
            return self.divisions.emit(f, op, dividend, divisor, self.given)
        if self.vendor.has(op):
            return self.native(op)
        match opcode:
            case ops.PARAM if op.attribute.position not in self.given:
                problem = f"the kernel needs `{op.attribute.name}`, which its signature lacks"
                raise CompileError(problem, "Launch it through Lanewise.", op.location)
            case ops.PARAM:
                given = self.given[op.attribute.position]
                if op.result.type.kind == "pointer":
                    return f.cast("addrspacecast", given, values.element(op.result.type))
                return f.compare("ne", given, 0) if op.result.type is BOOL else given
            case ops.LANE_ID | ops.WARP_ID:
                name = "urem" if opcode is ops.LANE_ID else "udiv"
                return f.binary(name, self.thread_number(), self.kernel.warp_size)
            case ops.CHECK:
                index, extent = map(values.get, op.operands)
                self.fault_if(op, f.compare("uge", index, extent), index, extent)
            case ops.TRAP:
                self.fault_if(op, literal("i1", 1), i64(0), i64(0))
            case ops.PRINT:
                write_print(f, self.vendor, op.attribute, [*map(values.get, op.operands)])
            case _ if opcode.evaluate is not None:
                return values.compute(op)
            case _:
                raise self.unsupported(op)
        return None

    def unsupported(self, op: Op) -> CompileError:
        problem = f"`{op.opcode}` cannot be compiled for {self.vendor.target}"
        return CompileError(problem, "Run this kernel on the CPU.", op.location)

    def native(self, op: Op) -> Operand | None:
        f, operands = self.f, [self.values.get(operand) for operand in op.operands]
        if op.opcode.traits & Trait.WAITS_FOR_LANES:
            operands[0] = f.resize(operands[0], f"i{self.kernel.warp_size}")
        result = self.vendor.emit(f, op, operands)
        if result is None or op.result.type.kind != "int":
            return result
        low, high = self.values.ranges[op.result]
        if not op.operands and low >= 0 and high < op.result.type.highest:
            f.call("void", "llvm.assume", f.compare("ule", result, high))
        return f.resize(result, self.values.element(op.result.type))

    def block_extent(self, axis: int) -> Operand:
        if self.kernel.block == ANY_BLOCK:
            return self.position(ops.BLOCK_DIM, axis)
        return literal("i32", self.kernel.block[axis])

    def position(self, opcode: ops.Opcode, axis: int) -> Operand:
        found = self.native(Op(opcode, [], [I32], axis))
        assert found is not None
        return found

    def thread_number(self) -> Operand:
        f, number = self.f, literal("i32", 0)
        for axis, extent in reversed(list(enumerate(self.kernel.block))):
            if extent > 1:
                scaled = f.binary("mul nuw nsw", number, self.block_extent(axis))
                number = f.binary("add nuw nsw", scaled, self.position(ops.THREAD_IDX, axis))
        return number


def _phi(operands: Sequence[Operand], edges: Sequence[_Edge]) -> str:
    pairs = zip(operands, edges, strict=True)
    return f"phi {operands[0].type} " + ", ".join(f"[{x.name}, %{y.label}]" for x, y in pairs)

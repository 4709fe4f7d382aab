"""Runs a block on one thread: barriers split its code into segments, each a loop over the warps.

An `if` or `loop` that holds a barrier runs once for the whole block, as long as any lane is in it,
and each warp keeps its mask for it. A value that a later segment needs is computed again there if
that is cheap, and otherwise kept for each warp.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.cpu.control import counts, emit_ops, finished, work_per_pass
from lanewise.backend.cpu.frame import Frame
from lanewise.backend.cpu.lanes import Lanes, Parts
from lanewise.backend.cpu.pure import emit_pure
from lanewise.backend.cpu.variables import Cell, Variable, assign_all
from lanewise.backend.llvm.writer import Code, Operand, i64, literal
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value
from lanewise.ir.ops import Trait


class _Scope(NamedTuple):
    """The lanes that are in a region."""

    masks: Cell | None
    """None at the top, where every thread is."""
    whole_warps: bool
    results: Sequence[Variable] = ()
    """Of the construct that the region belongs to."""


class _Origin(NamedTuple):
    """Where a segment's value can still be saved."""

    parts: Parts
    gap: Code
    warp: Operand


def emit_blocks(frame: Frame, spreads: Uniformity) -> None:
    f, kernel = frame.f, frame.kernel
    emitter = _BlockEmitter(frame, spreads)
    with f.counting(*f.parameters[1:]) as (number, _):
        frame.begin_block(number)
        emitter.arm(kernel.body, _Scope(None, kernel.threads % kernel.warp_size == 0))
        frame.spend(work_per_pass(emitter.lanes, kernel.body) * kernel.warps)


class _BlockEmitter:
    def __init__(self, frame: Frame, spreads: Uniformity) -> None:
        self.frame, self.f, self.spreads = frame, frame.f, spreads
        self.lanes = Lanes(frame, spreads, self.fetch)
        self.of_block: dict[Value, Parts] = {}
        self.kept: dict[Value, Variable] = {}
        self.origins: dict[Value, _Origin] = {}
        self.cheap: dict[Value, bool] = {}
        self.head: Code = []

    # Values that cross segments

    def fetch(self, value: Value) -> Parts:
        if value in self.of_block:
            return self.of_block[value]
        recompute = value.op if self.is_cheap(value) else None
        if not recompute and value not in self.kept:
            parts, gap, warp = self.origins[value]
            now, self.frame.warp = self.frame.warp, warp
            with self.f.filling(gap):
                self.keep([value])[0].write(parts)
            self.frame.warp = now
        with self.f.filling(self.head):
            return emit_pure(self.lanes, recompute) if recompute else self.kept[value].read()

    def is_cheap(self, value: Value) -> bool:
        if value.number is not None or value in self.of_block:
            return True
        if value not in self.cheap:
            op = value.op
            self.cheap[value] = (
                op is not None
                and op.opcode.pure
                and not op.opcode.costly
                and all(not self.spreads[x].varying and self.is_cheap(x) for x in op.operands)
            )
        return self.cheap[value]

    def keep(self, values: Sequence[Value]) -> list[Variable]:
        self.kept.update({value: Variable(self.lanes, value, per_warp=True) for value in values})
        return [self.kept[value] for value in values]

    @contextmanager
    def segment(self, stretch: list[Op], scope: _Scope, *cleared: Cell) -> Iterator[None]:
        """Runs the ops and then the caller's code in each warp that has lanes in the scope."""
        f, lanes, kernel = self.f, self.lanes, self.frame.kernel
        with f.counting(i64(0), i64(kernel.warps)) as (warp, _), f.block() as skip:
            self.frame.warp, lanes.held, lanes.active = warp, {}, lanes.everyone
            for masks in cleared:
                masks.write(masks.zero)
            if scope.masks:
                mask = scope.masks.read()
                f.jump_if(f.compare("eq", mask, 0), skip)
                lanes.active = lanes.everyone if scope.whole_warps else mask
            elif not scope.whole_warps:
                partial = lanes.everyone.like((1 << kernel.threads % lanes.width) - 1)
                is_last = f.compare("eq", warp, kernel.warps - 1)
                lanes.active = f.select(is_last, partial, lanes.everyone)
            self.head = f.gap()
            emit_ops(lanes, stretch)
            gap = f.gap()
            for value in (result for op in stretch for result in op.results):
                self.origins[value] = _Origin(lanes.held[value], gap, warp)
            yield

    # Control flow of the block

    def up_to_yield(self, region: Region, scope: _Scope) -> list[Op]:
        """Emits all but the region's last segment, whose ops it gives."""
        stretch: list[Op] = []
        for op in region.ops[:-1]:
            if op.opcode is ops.BREAK_IF:
                with self.segment(stretch, scope):
                    self.leave(scope, self.lanes.bits(op.operands[0]), op.operands[1:])
            elif not op.has(Trait.WAITS_FOR_BLOCK):
                stretch.append(op)
                continue
            elif op.opcode is ops.IF:
                self.branch(op, stretch, scope)
            elif op.opcode is ops.LOOP:
                self.loop(op, stretch, scope)
            else:
                self.barrier(op, stretch, scope)
            stretch = []
        return stretch

    def arm(self, region: Region, scope: _Scope) -> None:
        stretch = self.up_to_yield(region, scope)
        if stretch or scope.results:
            with self.segment(stretch, scope):
                self.give(scope, self.lanes.active, region.yielded)

    def give(self, scope: _Scope, where: Operand, values: Sequence[Value]) -> None:
        assign_all(scope.results, values, None if scope.whole_warps else where)

    def barrier(self, op: Op, stretch: list[Op], scope: _Scope) -> None:
        f, lanes = self.f, self.lanes
        total = f.variable(literal("i32", 0))
        with self.segment(stretch, scope):
            if op.results:
                votes = f.intrinsic("ctpop", lanes.among_active(lanes.bits(op.operands[0])))
                f.update(total, "add", f.resize(votes, "i32"))
        self.of_block.update({result: [f.load("i32", total)] for result in op.results})

    def inner_scope(self, op: Op, outer: _Scope, results: list[Variable]) -> tuple[_Scope, Cell]:
        masks = Cell(self.lanes, self.lanes.everyone.like(0), per_warp=True)
        return _Scope(masks, outer.whole_warps and not self.spreads.splits_warp(op), results), masks

    def branch(self, op: Op, stretch: list[Op], outer: _Scope) -> None:
        f, lanes, results = self.f, self.lanes, self.keep(op.results)
        scopes, masks = zip(
            *(self.inner_scope(op, outer, results) for _ in op.regions), strict=True
        )
        entered = [f.variable(lanes.everyone.like(0)) for _ in op.regions]
        with self.segment(stretch, outer, *masks):
            bits = lanes.bits(op.operands[0])
            for cell, anyone, chosen in zip(masks, entered, (bits, f.invert(bits)), strict=True):
                cell.write(mask := lanes.among_active(chosen))
                f.update(anyone, "or", mask)
        # Threads that return early must have done so before the others pass their barrier.
        waits = [any(x.has(Trait.WAITS_FOR_BLOCK) for x in arm.ops) for arm in op.regions]
        for arm in sorted((0, 1), key=waits.__getitem__):
            with f.when(lanes.any(f.load(lanes.everyone.element, entered[arm]))):
                self.arm(op.regions[arm], scopes[arm])

    def loop(self, op: Op, stretch: list[Op], outer: _Scope) -> None:
        f, lanes, body, count = self.f, self.lanes, op.regions[0], op.operands[0]
        scope, masks = self.inner_scope(op, outer, self.keep(op.results))
        carried, nobody = self.keep(body.arguments[1:]), lanes.everyone.like(0)
        anyone = f.variable(nobody)

        def begin_pass(number: Operand, values: list[Value]) -> None:
            assign_all(carried, values)
            if self.spreads[count].uniform:
                done = f.select(
                    f.compare("sge", number, lanes.scalar(count)), lanes.everyone, nobody
                )
            else:
                done = finished(lanes, number, counts(lanes, count))
            f.update(anyone, "or", self.leave(scope, done, values))

        with self.segment(stretch, outer, masks):
            begin_pass(i64(0), op.operands[1:])
        with f.counting(i64(0)) as (number, end):
            f.jump_if(f.compare("eq", f.load(nobody.element, anyone), 0), end)
            f.store(anyone, nobody)
            self.of_block[body.arguments[0]] = [number]
            with self.segment(self.up_to_yield(body, scope), scope):
                begin_pass(f.binary("add", number, 1), body.yielded)
            self.frame.spend(work_per_pass(lanes, body) * self.frame.kernel.warps)

    def leave(self, scope: _Scope, chosen: Operand, values: Sequence[Value]) -> Operand:
        """Takes the chosen lanes out of the scope's loop, and gives those that stay."""
        assert scope.masks
        leaving = self.lanes.among_active(chosen)
        with self.f.when(self.lanes.any(leaving)):
            self.give(scope, leaving, values)
        scope.masks.write(staying := self.f.binary("xor", self.lanes.active, leaving))
        return staying

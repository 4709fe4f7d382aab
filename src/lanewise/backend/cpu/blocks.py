"""Runs a block on one thread: barriers split its code into segments, each a loop over the warps.

A value is steady if it is computed from the block's position and the launch alone, or from other
steady values. Those are computed once, between segments, and a construct that holds a barrier and
is steered by them is plain control flow. Any other such construct runs as long as any lane is in
it, and each warp keeps its mask for it. A value that a later segment needs is computed again there
if that is cheap, and otherwise kept for each warp.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.cpu.addresses import has_few_runs, layout_of
from lanewise.backend.cpu.control import counts, emit_ops, finished, work_per_pass
from lanewise.backend.cpu.frame import Frame
from lanewise.backend.cpu.lanes import Lanes, Parts
from lanewise.backend.cpu.opcodes import ASSUME, TALLY
from lanewise.backend.cpu.pure import emit_pure
from lanewise.backend.cpu.steady import emit_assumptions, is_steady_construct, steady_values
from lanewise.backend.cpu.variables import Cell, Variable, assign_all
from lanewise.backend.llvm.writer import Code, Operand, Unrolling, i64, literal
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value
from lanewise.ir.ops import Trait

# Unrolled over the warps, such a segment's tests of the thread index fold away.
_MAX_UNROLLED_WORK = 160
_MAX_UNROLLED_KERNEL = 1200


class _Scope(NamedTuple):
    """The lanes that are in a region."""

    masks: Cell | None
    """None at the top, where every thread is."""
    whole_warps: bool
    results: Sequence[Variable] = ()
    """Of the construct that the region belongs to."""


class _Exit(NamedTuple):
    """The way out of a loop."""

    label: str
    results: Sequence[Value] | None = None
    """Of a steady loop, which all threads leave at once."""


class _Origin(NamedTuple):
    """Where a segment's value can still be saved."""

    parts: Parts
    gap: Code
    warp: Operand


def emit_blocks(frame: Frame, spreads: Uniformity) -> None:
    kernel, emitter = frame.kernel, _BlockEmitter(frame, spreads)
    with frame.each_block():
        emitter.arm(kernel.body, _Scope(None, kernel.threads % kernel.warp_size == 0))
        emitter.spend(kernel.body)


class _BlockEmitter:
    def __init__(self, frame: Frame, spreads: Uniformity) -> None:
        self.frame, self.f, self.spreads = frame, frame.f, spreads
        self.lanes = Lanes(frame, spreads, self.fetch)
        self.steady = steady_values(frame.kernel)
        size = sum(1 for _ in frame.kernel.body.walk())
        self.is_small = frame.is_hot and size * frame.kernel.warps <= _MAX_UNROLLED_KERNEL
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
        for value in values:
            self.kept[value] = Variable(self.lanes, value, per_warp=value not in self.steady)
        return [self.kept[value] for value in values]

    def is_short(self, stretch: list[Op]) -> bool:
        inner = [op for top in stretch for op in top.walk()]
        accesses = (op for op in inner if op.opcode.traits & (Trait.READS | Trait.WRITES))
        return (
            self.is_small
            and len(inner) * self.frame.kernel.warps <= _MAX_UNROLLED_WORK
            and all(op.opcode not in (ops.LOOP, ops.ATOMIC, TALLY) for op in inner)
            and all(has_few_runs(*layout_of(self.spreads, op)) for op in accesses)
        )

    @contextmanager
    def segment(self, stretch: list[Op], scope: _Scope, *cleared: Cell) -> Iterator[None]:
        """Runs the ops and then the caller's code in each warp that has lanes in the scope."""
        f, lanes, kernel = self.f, self.lanes, self.frame.kernel
        unrolling = Unrolling.FULL if self.is_short(stretch) else Unrolling.NONE
        with f.counting(i64(0), i64(kernel.warps), unrolling) as (warp, _), f.block() as skip:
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

    def spend(self, region: Region) -> None:
        self.frame.spend(i64(work_per_pass(self.lanes, region) * self.frame.kernel.warps))

    def between_segments(self) -> Lanes:
        """For steady values."""
        self.lanes.held, self.lanes.active = {}, self.lanes.everyone
        return self.lanes

    def assign(self, targets: Sequence[Value], sources: Sequence[Value], steady: bool) -> None:
        """Assigns the targets that are steady, or else those that are not."""
        pairs = [
            pair
            for pair in zip(targets, sources, strict=True)
            if (pair[0] in self.steady) == steady
        ]
        for _, source in pairs:
            self.lanes.parts(source)
        assign_all([self.kept[target] for target, _ in pairs], [source for _, source in pairs])

    def hand_over(
        self, stretch: list[Op], scope: _Scope, targets: Sequence[Value], sources: Sequence[Value]
    ) -> None:
        """Runs the stretch, and gives the values to a steady construct's arguments or results."""
        if stretch or not self.steady.issuperset(targets):
            with self.segment(stretch, scope):
                self.assign(targets, sources, steady=False)
        self.between_segments()
        self.assign(targets, sources, steady=True)

    def take_up(self, values: Sequence[Value]) -> None:
        self.of_block.update({x: self.kept[x].read() for x in values if x in self.steady})

    # Control flow of the block

    def up_to_yield(self, region: Region, scope: _Scope, loop: _Exit | None = None) -> list[Op]:
        """Emits all but the region's last segment, whose ops it gives."""
        stretch: list[Op] = []
        fenced = False
        for op in region.ops[:-1]:
            if op.opcode.pure and op.result in self.steady:
                self.of_block[op.result] = emit_pure(self.between_segments(), op)
                continue
            if op.opcode is ASSUME:
                emit_assumptions(self.between_segments(), op)
                continue
            if op.opcode is ops.BARRIER:
                # Where nothing follows it, the end of the region's last segment will do.
                fenced = True
                continue
            splits = op.opcode is ops.BREAK_IF or op.has(Trait.WAITS_FOR_BLOCK)
            if fenced and not (op.opcode.pure or splits) and stretch:
                self.hand_over(stretch, scope, (), ())
                stretch = []
            fenced = fenced and op.opcode.pure
            if not splits:
                stretch.append(op)
                continue
            if op.opcode is ops.BREAK_IF and loop:
                self.break_if(op, stretch, scope, loop)
            elif not op.regions:
                self.counting_barrier(op, stretch, scope)
            elif is_steady_construct(op, self.steady):
                (self.steady_branch if op.opcode is ops.IF else self.steady_loop)(
                    op, stretch, scope
                )
            else:
                (self.branch if op.opcode is ops.IF else self.loop)(op, stretch, scope)
            stretch = []
        return stretch

    def break_if(self, op: Op, stretch: list[Op], scope: _Scope, loop: _Exit) -> None:
        f, (condition, *values) = self.f, op.operands
        if loop.results is not None:
            self.hand_over(stretch, scope, (), ())
            self.exit_if(self.lanes.scalar(condition), scope, loop, values)
            return
        anyone = f.variable(nobody := self.lanes.everyone.like(0))
        with self.segment(stretch, scope):
            f.update(anyone, "or", self.leave(scope, self.lanes.bits(condition), values))
        f.jump_if(f.compare("eq", f.load(nobody.element, anyone), 0), loop.label)

    def exit_if(self, done: Operand, scope: _Scope, loop: _Exit, values: list[Value]) -> None:
        with self.f.when(done):
            self.hand_over([], scope, loop.results or (), values if loop.results else ())
            self.f.jump(loop.label)

    def steady_branch(self, op: Op, stretch: list[Op], scope: _Scope) -> None:
        f = self.f
        self.hand_over(stretch, scope, (), ())
        self.keep(op.results)
        condition = self.lanes.scalar(op.operands[0])
        for arm, chosen in zip(op.regions, (condition, f.invert(condition)), strict=True):
            with f.when(chosen):
                self.hand_over(self.up_to_yield(arm, scope), scope, op.results, arm.yielded)
        self.take_up(op.results)

    def steady_loop(self, op: Op, stretch: list[Op], scope: _Scope) -> None:
        f, body = self.f, op.regions[0]
        index, *carried = body.arguments
        variables = self.keep(carried)
        # Where only the count ends the loop, its results are already where the carried values are.
        results = op.results if body.breaks else []
        self.kept.update(zip(op.results, self.keep(results) or variables, strict=True))
        self.hand_over(stretch, scope, carried, op.operands[1:])
        count = self.lanes.scalar(op.operands[0])
        with f.counting(i64(0)) as (number, end):
            self.of_block[index] = [number]
            self.take_up(carried)
            self.exit_if(f.compare("sge", number, count), scope, _Exit(end, results), carried)
            last = self.up_to_yield(body, scope, _Exit(end, results))
            self.hand_over(last, scope, carried, body.yielded)
            self.spend(body)
        self.take_up(op.results)

    def arm(self, region: Region, scope: _Scope) -> None:
        stretch = self.up_to_yield(region, scope)
        if stretch or scope.results:
            with self.segment(stretch, scope):
                self.give(scope, self.lanes.active, region.yielded)

    def give(self, scope: _Scope, where: Operand, values: Sequence[Value]) -> None:
        assign_all(scope.results, values, None if scope.whole_warps else where)

    def counting_barrier(self, op: Op, stretch: list[Op], scope: _Scope) -> None:
        f, lanes = self.f, self.lanes
        total = f.variable(literal("i32", 0))
        with self.segment(stretch, scope):
            votes = f.intrinsic("ctpop", lanes.among_active(lanes.bits(op.operands[0])))
            f.update(total, "add", f.resize(votes, "i32"))
        self.of_block[op.result] = [f.load("i32", total)]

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
            with self.segment(self.up_to_yield(body, scope, _Exit(end)), scope):
                begin_pass(f.binary("add", number, 1), body.yielded)
            self.spend(body)

    def leave(self, scope: _Scope, chosen: Operand, values: Sequence[Value]) -> Operand:
        """Takes the chosen lanes out of the scope's loop, and gives those that stay."""
        assert scope.masks
        leaving = self.lanes.among_active(chosen)
        with self.f.when(self.lanes.any(leaving)):
            self.give(scope, leaving, values)
        scope.masks.write(staying := self.f.binary("xor", self.lanes.active, leaving))
        return staying

"""Gives the interior of an array its own copy of the code, without the tests for its border.

    if i + 0 < n: a()                if i + 2 < n: a(); b(); c()
    if i + 1 < n: b()        ->      else: (as before)
    if i + 2 < n: c()

Legal: the tests of a family compare `low + x` with `high - y` for constants x and y, none negative.
The copy runs only if `low + x + y` stays below `high` for all of them, in true integers, so no side
wraps and each test holds. Lanes may part ways, so no warp operation or barrier is copied.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from lanewise.analysis.known import Known
from lanewise.analysis.trip_counts import ordering
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant, leaves
from lanewise.ir.ops import Trait
from lanewise.ir.types import BOOL, I64
from lanewise.passes.editing import arm_with_copy, conjuncts, rewrite_loops, size, substitute

MAX_SIZE = 4096
MIN_SAVED_TESTS = 3
MAX_FULL_COUNT = 64
_MAX_DISTANCE = 2**24


class _Border(NamedTuple):
    """In the interior `low + margin <= high`, and so `value` is `outcome`."""

    low: Value
    high: Value
    margin: int
    unsigned: bool
    value: Value
    outcome: Value
    user: Op
    inner: Value | None = None
    """For a clamp of a clamp, the one that must fall away too."""


def split_interior(kernel: Kernel, known: Known) -> bool:
    if len([op for opcode in (ops.IF, ops.MIN, ops.MAX) for op in known.by_opcode[opcode]]) < 3:
        return False
    return _Splitter(kernel, known).visit(kernel.body)


class _Splitter:
    def __init__(self, kernel: Kernel, known: Known) -> None:
        self.kernel, self.known = kernel, known
        self.passes = {loop.regions[0].arguments[0] for loop in known.by_opcode[ops.LOOP]}
        self.polynomials = known.polynomials
        self.clamped: dict[Value, Value] = {}

    def visit(self, region: Region) -> bool:
        changed, rebuilt = False, []
        for is_copyable, group in groupby(region.ops, key=_is_copyable):
            span = list(group)
            if is_copyable and (versions := self.versions(span)):
                span, changed = versions, True
            else:
                for inner in (inner for op in span for inner in op.regions):
                    changed |= self.visit(inner)
            rebuilt += span
        region.ops = rebuilt
        return changed

    def versions(self, span: list[Op]) -> list[Op] | None:
        found = {op: list(self.borders(op)) for op in span}
        places = [n for n, op in enumerate(span) if found[op]]
        if not places:
            return None
        # The accesses after the last clamp are what gains from it.
        end = places[-1] + 1 if span[places[-1]].regions else len(span)
        before, span, after = span[: places[0]], span[places[0] : end], span[end:]
        inside = {result for top in span for op in top.walk() for result in op.results}
        borders = [x for op in span for x in found[op] if not leaves([x.low, x.high], inside)]
        families = [x for x in self.families(borders) if len({y.user for y in x}) > 1]
        saved = len({x.user for family in families for x in family})
        if saved - len(families) < MIN_SAVED_TESTS or sum(map(size, span)) > MAX_SIZE:
            return None

        builder = Builder(location=families[0][0].user.location)
        members = {x for family in families for x in family}
        tests = [self.holds_for_all(builder, family, inside) for family in families]
        effects = [result for op in span if not op.opcode.pure for result in op.results]
        arms = []
        for decided in _settled([x for x in borders if x in members]), []:
            renamed: dict[Value, Value] = {}
            with builder.inside(Region()) as arm:
                for op in span:
                    builder.copy(op, renamed)
                builder.effect(ops.YIELD, *(renamed[result] for result in effects))
            twins = {
                renamed.get(x.value, x.value): renamed.get(x.outcome, x.outcome) for x in decided
            }
            substitute(arm.ops, twins)
            arms.append(arm)
        interior = builder.all(tests)
        builder.define(effects, builder.branch(interior, *arms))
        message = "tests for the border are now made once, and the interior runs without them"
        written = Counter(x.value.op.location for family in families for x in family if x.value.op)
        self.kernel.remark(max(written, key=written.__getitem__), "interior", message)
        return [*before, *builder.region.ops, *(op for op in span if op.opcode.pure), *after]

    def borders(self, op: Op) -> Iterator[_Border]:
        """Of guards around accesses, of those within them, and of clamped positions."""
        if op.opcode in (ops.MIN, ops.MAX):
            sides = [self.clamped.get(side, side) for side in op.operands]
            position, limit = sorted(sides, key=self.is_position, reverse=True)
            if self.is_position(position) and not self.is_position(limit):
                self.clamped[op.result] = position
                low, high = (position, limit) if op.opcode is ops.MIN else (limit, position)
                inner = next((x for x in op.operands if self.clamped.get(x) is position), None)
                yield _Border(low, high, 0, False, op.result, position, op, inner)
        if op.opcode is not ops.IF:
            return
        works = [any(x.has(Trait.READS | Trait.WRITES) for x in arm.ops) for arm in op.regions]
        if works[0] == works[1]:
            return
        for test, truth in conjuncts(op.operands[0], works[0]):
            order = ordering(test, truth)
            if order and self.is_position(test):
                low, high = order[:2] if truth else order[1::-1]
                yield _Border(low, high, truth, order.unsigned, test, constant(BOOL, truth), op)
        for guarded in op.regions[works[1]].ops:
            yield from self.borders(guarded)

    def is_position(self, value: Value) -> bool:
        """Whether it grows with the block or a pass, and so is seldom near a border."""
        found = leaves([value])
        return any(x in self.passes or (x.op and x.op.opcode is ops.BLOCK_IDX) for x in found)

    def families(self, borders: list[_Border]) -> list[list[_Border]]:
        found: dict[object, list[_Border]] = defaultdict(list)
        for border in borders:
            low, high = self.polynomials[border.low], self.polynomials[border.high]
            is_narrow = border.low.type.bits < 64 or self.has_headroom(border)
            if is_narrow and max(abs(low.constant), abs(high.constant)) < _MAX_DISTANCE:
                key = low.variable_part, high.variable_part, border.low.type, border.unsigned
                found[key].append(border)
        return list(found.values())

    def has_headroom(self, border: _Border) -> bool:
        low, high = self.known.ranges[border.low], self.known.ranges[border.high]
        return not border.unsigned and low.high < 2**62 and high.low > -(2**62)

    def holds_for_all(self, builder: Builder, family: list[_Border], inside: set[Value]) -> Value:
        def shift(side: Value) -> int:
            return self.polynomials[side].constant

        low = min((x.low for x in family), key=shift)
        high = max((x.high for x in family), key=shift)
        margin = max(shift(x.low) - shift(x.high) + x.margin for x in family)
        margin += shift(high) - shift(low)
        # The margin goes to the side that is likelier to stay within 32 bits.
        moves_low = self.known.ranges[low].high < -self.known.ranges[high].low
        low, high = (
            builder.resize(builder.recompute(side, inside, {}), I64, not family[0].unsigned)
            for side in (low, high)
        )
        if moves_low:
            low = builder.value(ops.ADD, low, constant(I64, margin))
        else:
            high = builder.value(ops.SUB, high, constant(I64, margin))
        return builder.value(ops.NOT, builder.value(ops.LT, high, low))


def _settled(borders: list[_Border]) -> list[_Border]:
    """Those that rest on no clamp that stays. An inner one comes first."""
    found: dict[Value | None, _Border] = {}
    for border in borders:
        if border.inner is None or border.inner in found:
            found[border.value] = border
    return list(found.values())


def _is_copyable(op: Op) -> bool:
    return op.opcode not in (ops.YIELD, ops.BREAK_IF) and not op.has(Trait.CONVERGENT)


def split_full_loops(kernel: Kernel, known: Known) -> bool:
    """A loop of `min(8, room)` passes gets a copy that has 8, for where there is room."""

    def edit(builder: Builder, loop: Op) -> bool:
        room, full = loop.operands[0].made_by(ops.MIN) or (loop.operands[0],) * 2
        if full.number is None or not 1 < full.number <= MAX_FULL_COUNT or room is full:
            return False
        by_block = any(x.op and x.op.opcode is ops.BLOCK_IDX for x in leaves([room]))
        if not by_block or size(loop) > MAX_SIZE // 8 or not known.may_regroup(loop, [room]):
            return False
        arms = []
        for count in room, full:
            arm, twin = arm_with_copy(builder, loop)
            twin.operands[0] = count
            arms.append(arm)
        builder.define(loop.results, builder.branch(builder.value(ops.LT, room, full), *arms))
        message = f"where all {full.number} passes of this loop fit, it runs without its test"
        kernel.remark(loop.location, "interior", message)
        return True

    return rewrite_loops(kernel.body, edit)

"""For how many passes a condition in a loop keeps its first value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.polynomials import Line
from lanewise.ir import ops
from lanewise.ir.builder import Builder, fold
from lanewise.ir.nodes import Op, Value, constant, leaves
from lanewise.ir.polling import sources
from lanewise.ir.types import BOOL, I64

_MAX_SIMULATED_PASSES = 65


class Passes(NamedTuple):
    build: Callable[[Builder, int], Value]
    """Emits their number plus a given constant. A number below zero stands for none."""
    fails_for_good: bool
    """Once the condition has failed, it holds in no later pass."""
    room: object = None
    """Equal for two runs of passes whose lengths differ by a constant."""


class Ordering(NamedTuple):
    """Says that `lesser < greater` has this truth."""

    lesser: Value
    greater: Value
    truth: bool
    unsigned: bool = False

    @property
    def negated(self) -> Ordering:
        return self._replace(truth=not self.truth)


def ordering(test: Value, truth: bool) -> Ordering | None:
    sides = test.made_by(ops.LT) or test.made_by(ops.ULT)
    return Ordering(sides[0], sides[1], truth, bool(test.made_by(ops.ULT))) if sides else None


def passes_while(loop: Op, test: Value, truth: bool, known: Known) -> Passes | None:
    if test not in known.inside(loop):
        return None
    order = ordering(test, truth)
    return (
        (order and _until_passed(loop, order, known))
        or _until_equal(loop, test, truth, known)
        or _simulated(loop, test, truth)
    )


class Window(NamedTuple):
    """One run of passes: those that come after all of `opens`, and are among all of `closes`."""

    opens: list[Passes]
    closes: list[Passes]

    def build(self, builder: Builder, count: Value) -> tuple[Value, Value]:
        """The first pass and the one past the last. The second may be the lesser."""
        first = constant(I64, 0)
        for passes in self.opens:
            first = builder.value(ops.MAX, first, passes.build(builder, 0))
        for passes in self.closes:
            count = builder.value(ops.MIN, count, passes.build(builder, 0))
        return first, count


def window(loop: Op, test: Value, truth: bool, known: Known) -> Window | None:
    """The passes in which a test has this truth."""
    found = Window([], [])
    for order in _orderings(test, truth, known):
        closes, opens = (_until_passed(loop, x, known) for x in (order, order.negated))
        if closes and closes.fails_for_good:
            found.closes.append(closes)
        elif opens and opens.fails_for_good:
            found.opens.append(opens)
        else:
            return None
    return found if any(found) else None


def _orderings(test: Value, truth: bool, known: Known) -> list[Ordering]:
    """Those that together say the same as the test."""
    if truth and (sides := test.made_by(ops.EQ)):
        return [Ordering(sides[0], sides[1], False), Ordering(sides[1], sides[0], False)]
    order = ordering(test, truth)
    if order is None:
        return []
    a, b, _, unsigned = order
    if unsigned and truth and known.ranges[b].low >= 0:
        return [Ordering(a, constant(a.type, 0), False), Ordering(a, b, True)]
    if unsigned and not truth and known.ranges[a].low >= 0:
        return [Ordering(b, constant(b.type, 0), False), Ordering(a, b, False)]
    # An absolute value is the greater of two.
    if not unsigned and (parts := (a if truth else b).made_by(ops.MAX)):
        return [Ordering(x, b, True) if truth else Ordering(a, x, False) for x in parts]
    return [order]


class _Approach(NamedTuple):
    """A comparison of an invariant with a value that moves by the same step in each pass."""

    mover: Value
    line: Line
    fixed: Value
    """It may be wider than the mover, but fits the mover's type."""
    moves_first: bool


def _approach(loop: Op, sides: Sequence[Value], known: Known) -> _Approach | None:
    inside = known.inside(loop)
    if (sides[0] in inside) == (sides[1] in inside) or sides[0].type is BOOL:
        return None
    mover, fixed = sides if sides[0] in inside else sides[::-1]
    line = known.line(mover, loop)
    narrow = mover.made_by(ops.SEXT)
    if line is None and narrow and known.ranges[fixed].fits(narrow[0].type):
        mover, line = narrow[0], known.line(narrow[0], loop)
    return _Approach(mover, line, fixed, sides[0] in inside) if line else None


def _until_passed(loop: Op, order: Ordering, known: Known) -> Passes | None:
    """For a mover that goes toward the bound, and crosses it before it wraps."""
    truth, unsigned = order.truth, order.unsigned
    found = _approach(loop, order[:2], known)
    if found is None or (unsigned and found.mover.type is not found.fixed.type):
        return None
    type, direction = found.mover.type, 1 if found.moves_first == truth else -1
    limits = Interval(0, 2**type.bits - 1) if unsigned else Interval.of(type)
    start = _read_as(known.polynomials.interval(found.line.start), limits)
    bound = _read_as(known.ranges[found.fixed], limits)
    step = known.polynomials.interval(found.line.step.scaled(direction))
    room = bound.plus(start.scaled(-1)).scaled(direction)
    crossed = bound.plus(Interval(-truth, step.high - truth).scaled(direction))
    wraps = crossed.high > limits.high if direction > 0 else crossed.low < limits.low
    if wraps or step.low <= 0 or step.high > type.highest:
        return None
    if not (
        room.plus(Interval(-1, step.high + 1)).fits(I64) and start.fits(I64) and bound.fits(I64)
    ):
        return None

    def build(builder: Builder, extra: int) -> Value:
        first = found.line.start.build(builder, I64 if start != limits else type)
        first = builder.resize(first, I64, not unsigned)
        ends = builder.resize(found.fixed, I64, not unsigned), first
        stride = found.line.step.scaled(direction).build(builder, I64)
        spare = builder.value(ops.MUL, stride, constant(I64, extra))
        spare = builder.value(ops.ADD, spare, builder.value(ops.SUB, *ends[::direction]))
        spare = builder.value(ops.SUB, spare, constant(I64, truth))
        return builder.value(ops.ADD, builder.value(ops.FLOORDIV, spare, stride), constant(I64, 1))

    travel = step.times(known.ranges[loop.regions[0].arguments[0]]).scaled(direction)
    distance = known.polynomials[found.fixed].minus(found.line.start).scaled(direction)
    return Passes(build, start.plus(travel).within(limits), distance.variable_part)


def _read_as(interval: Interval, limits: Interval) -> Interval:
    return interval if interval.within(limits) else limits


def _until_equal(loop: Op, condition: Value, truth: bool, known: Known) -> Passes | None:
    """For a mover that cannot step over the bound: it meets it, though perhaps after wrapping."""
    sides = condition.made_by(ops.EQ)
    found = _approach(loop, sides, known) if sides and not truth else None
    step = found.line.step.number if found else None
    if not found or not step or abs(step).bit_count() != 1:
        return None
    type, gap = found.mover.type, known.polynomials[found.fixed].minus(found.line.start)
    if any(factor % step for factor in gap.terms.values()):
        return None

    def build(builder: Builder, extra: int) -> Value:
        ends = builder.resize(found.fixed, type), found.line.start.build(builder, type)
        distance = builder.value(ops.SUB, *(ends if step > 0 else ends[::-1]))
        passes = builder.value(ops.UDIV, distance, constant(type, abs(step)))
        passes = builder.value(ops.UMIN, builder.resize(passes, I64, False), constant(I64, 2**62))
        return builder.value(ops.ADD, passes, constant(I64, extra))

    return Passes(build, fails_for_good=False)


def _simulated(loop: Op, condition: Value, truth: bool) -> Passes | None:
    """For a short loop whose condition depends on constants alone, such as a halving stride."""
    outcomes = enumerate(outcome.number for (outcome,) in simulate(loop, [condition]))
    passes, last = next(((n, x) for n, x in outcomes if x != truth), (0, None))
    if last is None:
        return None
    return Passes(lambda _, extra: constant(I64, passes + extra), fails_for_good=False)


def simulate(loop: Op, values: list[Value]) -> Iterator[list[Value]]:
    """The constant or invariant that each is in the first passes, for as long as that is known."""
    body, needed = loop.regions[0], sources(loop, values)
    steps = [op for op in body.ops if not needed.isdisjoint(op.results)]
    carried = [slot for slot, value in enumerate(body.arguments[1:]) if value in needed]
    state = {slot: loop.operands[slot + 1] for slot in carried}
    for number in range(_MAX_SIMULATED_PASSES):
        given = {body.arguments[slot + 1]: value for slot, value in state.items()}
        given[body.arguments[0]] = constant(I64, number)
        for op in steps:
            operands = [given.get(x, x) for x in op.operands]
            folded = fold(op.opcode, operands, op.result.type) if op.attribute is None else None
            if folded is None:
                return
            given[op.result] = folded
        yield [given.get(value, value) for value in values]
        state = {slot: given.get(body.yielded[slot], body.yielded[slot]) for slot in carried}


def first_value(builder: Builder, loop: Op, value: Value, known: Known) -> Value:
    return value_in_pass(builder, loop, value, constant(I64, 0), known)


def value_in_pass(builder: Builder, loop: Op, value: Value, number: Value, known: Known) -> Value:
    """Computes, outside the loop, a value that has a `line`."""
    renamed, inside = {loop.regions[0].arguments[0]: number}, known.inside(loop)
    # Any other variable of the loop cancels, or there would be no line.
    for leaf in leaves([value], inside) - renamed.keys():
        renamed[leaf] = constant(leaf.type, 0)
    return builder.recompute(value, inside, renamed)

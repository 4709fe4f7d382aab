"""For how many passes a condition in a loop keeps its first value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.lines import Line, built
from lanewise.ir import ops
from lanewise.ir.builder import Builder, fold
from lanewise.ir.nodes import Op, Value, constant, leaves
from lanewise.ir.polling import sources
from lanewise.ir.types import BOOL, I64

_MAX_SIMULATED_PASSES = 65
_MIN_SAFE_COUNT = 2**16
"""A count that is wished to be lower than this would too often not be."""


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


class _Crossing(NamedTuple):
    """What is known of a mover that goes toward its bound. The step is taken in that direction."""

    approach: _Approach
    direction: int
    strict: bool
    limits: Interval
    start: Interval
    bound: Interval
    step: Interval

    @property
    def safe_bounds(self) -> Interval:
        """Those that the mover crosses before it wraps."""
        (low, high), overshoot = self.limits, self.step.high - self.strict
        return (
            Interval(low, high - overshoot)
            if self.direction > 0
            else Interval(low + overshoot, high)
        )

    @property
    def safe_count(self) -> int:
        """For so many passes the mover cannot wrap."""
        ends = zip(self.limits, self.start, strict=True)
        below, above = (abs(limit - start) for limit, start in ends)
        return (above if self.direction > 0 else below) // self.step.high + 1


def _crossing(loop: Op, order: Ordering, known: Known) -> _Crossing | None:
    found = _approach(loop, order[:2], known)
    if found is None or (order.unsigned and found.mover.type is not found.fixed.type):
        return None
    type, direction = found.mover.type, 1 if found.moves_first == order.truth else -1
    limits = Interval(0, 2**type.bits - 1) if order.unsigned else Interval.of(type)
    start = _read_as(known.polynomials.interval(found.line.start, loop), limits)
    bound = _read_as(known.ranges.at(loop, found.fixed), limits)
    step = known.polynomials.interval(found.line.step * direction, loop)
    room = bound.plus(start.scaled(-1)).scaled(direction).plus(Interval(-1, step.high + 1))
    if step.low < 0 or not 0 < step.high <= type.highest:
        return None
    if not all(interval.fits(I64) for interval in (room, start, bound)):
        return None
    return _Crossing(found, direction, order.truth, limits, start, bound, step)


class Wish(NamedTuple):
    value: Value
    interval: Interval


def wishes(loop: Op, test: Value, truth: bool, known: Known, for_good: bool) -> list[Wish]:
    """What would have to hold of invariants for the test to be solved, if anything would do."""
    order = ordering(test, truth)
    crossing = _crossing(loop, order, known) if order else None
    if crossing is None or crossing.safe_count < _MIN_SAFE_COUNT * for_good:
        return []
    found, (_, line, fixed, _) = [], crossing.approach
    if crossing.step.low == 0:
        if len(line.step.terms) > 1:
            return []
        found += [Wish(x, Interval(1, x.type.highest)) for x in next(iter(line.step.terms))]
    if not crossing.bound.within(crossing.safe_bounds):
        if fixed.number is not None:
            return []
        found.append(Wish(fixed, crossing.safe_bounds))
    if for_good and known.most_passes(loop) > crossing.safe_count:
        found.append(Wish(loop.operands[0], Interval(I64.lowest, crossing.safe_count)))
    return found


def _until_passed(loop: Op, order: Ordering, known: Known) -> Passes | None:
    """For a mover that goes toward the bound, and crosses it before it wraps."""
    crossing = _crossing(loop, order, known)
    if (
        crossing is None
        or crossing.step.low == 0
        or not crossing.bound.within(crossing.safe_bounds)
    ):
        return None
    found, direction, truth, limits, start, *_ = crossing
    type, unsigned = found.mover.type, order.unsigned

    def build(builder: Builder, extra: int) -> Value:
        first = built(builder, found.line.start, I64 if start != limits else type)
        first = builder.resize(first, I64, not unsigned)
        ends = builder.resize(found.fixed, I64, not unsigned), first
        stride = built(builder, found.line.step * direction, I64)
        spare = builder.value(ops.MUL, stride, constant(I64, extra))
        spare = builder.value(ops.ADD, spare, builder.value(ops.SUB, *ends[::direction]))
        spare = builder.value(ops.SUB, spare, constant(I64, truth))
        return builder.value(ops.ADD, builder.value(ops.FLOORDIV, spare, stride), constant(I64, 1))

    distance = (known.polynomials[found.fixed] - found.line.start) * direction
    return Passes(build, known.most_passes(loop) <= crossing.safe_count, distance.variable_part)


def _read_as(interval: Interval, limits: Interval) -> Interval:
    return interval if interval.within(limits) else limits


def _until_equal(loop: Op, condition: Value, truth: bool, known: Known) -> Passes | None:
    """For a mover that cannot step over the bound: it meets it, though perhaps after wrapping."""
    sides = condition.made_by(ops.EQ)
    found = _approach(loop, sides, known) if sides and not truth else None
    step = found.line.step.number if found else None
    if not found or not step or abs(step).bit_count() != 1:
        return None
    type, gap = found.mover.type, known.polynomials[found.fixed] - found.line.start
    if any(factor % step for factor in gap.terms.values()):
        return None

    def build(builder: Builder, extra: int) -> Value:
        ends = builder.resize(found.fixed, type), built(builder, found.line.start, type)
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

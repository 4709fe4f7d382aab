"""For how many passes a condition in a loop keeps its first value."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.polynomials import Line
from lanewise.ir import ops
from lanewise.ir.builder import Builder, fold
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.polling import sources
from lanewise.ir.types import BOOL, I64

_MAX_SIMULATED_PASSES = 65


class Passes(NamedTuple):
    build: Callable[[Builder, int], Value]
    """Emits their number plus a given constant. A number below zero stands for none."""
    fails_for_good: bool
    """Once the condition has failed, it holds in no later pass."""


def passes_while(loop: Op, condition: Value, truth: bool, known: Known) -> Passes | None:
    while negated := condition.made_by(ops.NOT):
        condition, truth = negated[0], not truth
    if condition not in known.inside(loop):
        return None
    return (
        _until_passed(loop, condition, truth, known)
        or _until_equal(loop, condition, truth, known)
        or _simulated(loop, condition, truth)
    )


class Approach(NamedTuple):
    """A comparison of an invariant with a value that moves by the same step in each pass."""

    mover: Value
    line: Line
    fixed: Value
    """It may be wider than the mover, but fits the mover's type."""
    moves_first: bool


def approach(loop: Op, sides: list[Value], known: Known) -> Approach | None:
    inside = known.inside(loop)
    if (sides[0] in inside) == (sides[1] in inside) or sides[0].type is BOOL:
        return None
    mover, fixed = sides if sides[0] in inside else sides[::-1]
    line = known.line(mover, loop)
    narrow = mover.made_by(ops.SEXT)
    if line is None and narrow and known.ranges[fixed].fits(narrow[0].type):
        mover, line = narrow[0], known.line(narrow[0], loop)
    return Approach(mover, line, fixed, sides[0] in inside) if line else None


def _until_passed(loop: Op, condition: Value, truth: bool, known: Known) -> Passes | None:
    """For an ordering, where the mover goes toward the bound and crosses it before it wraps."""
    unsigned = bool(condition.made_by(ops.ULT))
    sides = condition.made_by(ops.ULT if unsigned else ops.LT)
    found = approach(loop, list(sides), known) if sides else None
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
        first = builder.resize(first_value(builder, loop, found.mover, known), I64, not unsigned)
        ends = builder.resize(found.fixed, I64, not unsigned), first
        stride = found.line.step.scaled(direction).build(builder, I64)
        spare = builder.value(ops.MUL, stride, constant(I64, extra))
        spare = builder.value(ops.ADD, spare, builder.value(ops.SUB, *ends[::direction]))
        spare = builder.value(ops.SUB, spare, constant(I64, truth))
        return builder.value(ops.ADD, builder.value(ops.FLOORDIV, spare, stride), constant(I64, 1))

    travel = step.times(known.ranges[loop.regions[0].arguments[0]]).scaled(direction)
    return Passes(build, start.plus(travel).within(limits))


def _read_as(interval: Interval, limits: Interval) -> Interval:
    return interval if interval.within(limits) else limits


def _until_equal(loop: Op, condition: Value, truth: bool, known: Known) -> Passes | None:
    """For a mover that cannot step over the bound: it meets it, though perhaps after wrapping."""
    sides = condition.made_by(ops.EQ)
    found = approach(loop, list(sides), known) if sides and not truth else None
    step = found.line.step.number if found else None
    if not found or not step or abs(step).bit_count() != 1:
        return None
    type, gap = found.mover.type, known.polynomials[found.fixed].minus(found.line.start)
    if any(factor % step for factor in gap.terms.values()):
        return None

    def build(builder: Builder, extra: int) -> Value:
        ends = builder.resize(found.fixed, type), first_value(builder, loop, found.mover, known)
        distance = builder.value(ops.SUB, *(ends if step > 0 else ends[::-1]))
        passes = builder.value(ops.UDIV, distance, constant(type, abs(step)))
        passes = builder.value(ops.UMIN, builder.resize(passes, I64, False), constant(I64, 2**62))
        return builder.value(ops.ADD, passes, constant(I64, extra))

    return Passes(build, fails_for_good=False)


def _simulated(loop: Op, condition: Value, truth: bool) -> Passes | None:
    """For a short loop whose condition depends on constants alone, such as a halving stride."""
    passes = next(
        (n for n, (x,) in enumerate(simulate(loop, [condition])) if x.number != truth), None
    )
    if passes is None:
        return None
    return Passes(lambda _, extra: constant(I64, passes + extra), fails_for_good=False)


def simulate(loop: Op, values: list[Value]) -> Iterator[list[Value]]:
    """The constants that these are in each of the first passes, for as long as that is known."""
    body, needed = loop.regions[0], sources(loop, values)
    steps = [op for op in body.ops if not needed.isdisjoint(op.results)]
    carried = [slot for slot, value in enumerate(body.arguments[1:]) if value in needed]
    state = {slot: loop.operands[slot + 1] for slot in carried}
    for number in range(_MAX_SIMULATED_PASSES):
        given = {body.arguments[slot + 1]: value for slot, value in state.items()}
        given[body.arguments[0]] = constant(I64, number)
        for op in steps:
            folded = fold(op.opcode, [given.get(x, x) for x in op.operands], op.result.type)
            if folded is None:
                return
            given[op.result] = folded
        outcome = [given.get(value, value) for value in values]
        if any(value.number is None for value in outcome):
            return
        yield outcome
        state = {slot: given.get(body.yielded[slot], body.yielded[slot]) for slot in carried}


def first_value(builder: Builder, loop: Op, value: Value, known: Known) -> Value:
    return value_in_pass(builder, loop, value, constant(I64, 0), known)


def value_in_pass(builder: Builder, loop: Op, value: Value, number: Value, known: Known) -> Value:
    """Computes, outside the loop, a value that has a `line`."""
    inside, renamed = known.inside(loop), {loop.regions[0].arguments[0]: number}

    def copied(x: Value) -> Value:
        if x in inside and x not in renamed:
            if x.op and x.op.opcode.pure:
                for operand in x.op.operands:
                    copied(operand)
                builder.copy(x.op, renamed)
            else:
                # Its terms cancel, or there would be no line.
                renamed[x] = constant(x.type, 0)
        return renamed.get(x, x)

    return copied(value)

"""For how many passes a condition in a loop keeps its first value."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.analysis.linear import ZERO, Linear
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.builder import Builder, fold
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.polling import sources
from lanewise.ir.types import I64

_MAX_SIMULATED_PASSES = 65


class Passes(NamedTuple):
    """The condition holds while `pass * step <= room`. The step is positive."""

    room: Linear
    step: Value
    fails_for_good: bool
    """Once the condition has failed, it holds in no later pass."""

    def build(self, builder: Builder) -> Value:
        quotient = builder.value(ops.FLOORDIV, self.room.build(builder.value, I64), self.step)
        return builder.value(ops.ADD, quotient, constant(I64, 1))


def passes_while(loop: Op, condition: Value, truth: bool, ranges: Ranges) -> Passes | None:
    while negated := condition.made_by(ops.NOT):
        condition, truth = negated[0], not truth
    return _solved(loop, condition, truth, ranges) or _simulated(loop, condition, truth)


def _solved(loop: Op, condition: Value, truth: bool, ranges: Ranges) -> Passes | None:
    """For a comparison of which one side is invariant, and the other moves toward it."""
    sides = condition.made_by(ops.LT) or condition.made_by(ops.ULT)
    if not sides or sides[0].type is not I64:
        return None
    index, inside = loop.regions[0].arguments[0], loop.defined()
    lesser, greater = (ranges.sums[side] for side in (sides if truth else sides[::-1]))
    moving = [
        (value, factor, direction)
        for side, direction in ((lesser, 1), (greater, -1))
        for value, factor in side.terms.items()
        if value in inside
    ]
    if len(moving) != 1:
        return None
    ((value, factor, direction),) = moving
    others = [operand for operand in value.made_by(ops.MUL) if operand is not index]
    if value is index:
        step = constant(I64, factor * direction)
    elif len(others) == 1 and others[0] not in inside and factor == direction:
        step = others[0]
    else:
        return None

    mover, fixed = (lesser, greater) if direction > 0 else (greater, lesser)
    start = mover.minus(Linear({value: factor}))
    room = ZERO.plus(fixed.minus(start), direction).shifted(-truth)
    lowest = 0 if condition.made_by(ops.ULT) else I64.lowest

    def exact(interval: Interval) -> bool:
        return lowest <= interval.low and interval.high <= I64.highest

    def exact_over(distance: int) -> bool:
        travel = Interval(0, distance).times(Interval(direction, direction))
        return exact(ranges.of_sum(start).plus(travel))

    spare = ranges.of_sum(room)
    if ranges[step].low <= 0 or not spare.plus(Interval(0, 1)).fits(I64):
        return None
    if not exact(ranges.of_sum(fixed)) or not exact_over(max(spare.high, 0) + ranges[step].high):
        return None
    return Passes(room, step, exact_over(ranges[index].high * ranges[step].high))


def _simulated(loop: Op, condition: Value, truth: bool) -> Passes | None:
    """For a short loop whose condition depends on constants alone, such as a halving stride."""
    body, needed = loop.regions[0], sources(loop, [condition])
    steps = [op for op in body.ops if not needed.isdisjoint(op.results)]
    carried = [slot for slot, value in enumerate(body.arguments[1:]) if value in needed]
    state = {slot: loop.operands[slot + 1] for slot in carried}
    for number in range(_MAX_SIMULATED_PASSES):
        known = {body.arguments[slot + 1]: value for slot, value in state.items()}
        known[body.arguments[0]] = constant(I64, number)
        for op in steps:
            folded = fold(op.opcode, [known.get(x, x) for x in op.operands], op.result.type)
            if folded is None:
                return None
            known[op.result] = folded
        outcome = known.get(condition, condition).number
        if outcome is None:
            return None
        if outcome != truth:
            return Passes(Linear({}, number - 1), constant(I64, 1), fails_for_good=False)
        state = {slot: known.get(body.yielded[slot], body.yielded[slot]) for slot in carried}
    return None

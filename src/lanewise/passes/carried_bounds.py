"""Finds ranges for the integers that loops carry, such as the ends of a binary search.

Legal, by induction: each is guessed to stay in the narrowest range of a few. A guess stands only if
the first value meets it and, given all the guesses, so does the next. A counter that some passes
advance is bounded by the number of passes instead.
"""

from __future__ import annotations

from functools import reduce

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value, is_undefined
from lanewise.ir.types import I32, I64
from lanewise.passes.launch_facts import SMALL_LIMIT

_GUESSES = (
    Interval(0, SMALL_LIMIT),
    Interval(-SMALL_LIMIT, SMALL_LIMIT),
    Interval(0, I32.highest),
    Interval.of(I32),
    Interval(0, 2**32 - 1),
)
_MAX_ROUNDS = 6
_MAX_DEPTH = 8


def bound_carried(kernel: Kernel, known: Known) -> bool:
    slots = [
        (value, loop, slot)
        for loop in known.by_opcode[ops.LOOP]
        for slot, value in enumerate(loop.regions[0].arguments[1:])
        if value.type in (I32, I64) and value.bounds is None
    ]
    # All of these come before any guess, which `known` would take for a fact.
    counted = {value: _counted(loop, slot, known) for value, loop, slot in slots}
    guessed = {value: (loop, slot) for value, loop, slot in slots if not counted[value]}
    for value, bounds in counted.items():
        value.bounds = bounds or _GUESSES[0]
    for _ in range(_MAX_ROUNDS if guessed else 0):
        if not _weaken(guessed, Ranges(kernel)):
            break
    else:
        for value in guessed:
            value.bounds = None
    unbounded = [value for value, _, _ in slots if value.bounds is None]
    # These are not tried again.
    for value in unbounded:
        value.bounds = Interval.of(value.type)
    return len(unbounded) < len(slots)


def _weaken(guessed: dict[Value, tuple[Op, int]], ranges: Ranges) -> bool:
    """Gives whether any guess was wrong."""
    was_wrong = False
    for value, (loop, slot) in list(guessed.items()):
        assert value.bounds is not None
        guess = Interval(*value.bounds)
        seen = ranges.entering(loop, slot).union(guess)
        if seen != guess:
            was_wrong = True
            fitting = (x for x in _GUESSES if seen.within(x) and x.fits(value.type))
            value.bounds = next((x for x in fitting if x != Interval.of(value.type)), None)
            if value.bounds is None:
                del guessed[value]
    return was_wrong


def _counted(loop: Op, slot: int, known: Known) -> Interval | None:
    carried, first = loop.regions[0].arguments[slot + 1], loop.operands[slot + 1]

    def growth(value: Value, depth: int) -> Interval | None:
        op = value.op
        if value is carried or op is None or depth > _MAX_DEPTH:
            return Interval(0, 0) if value is carried else None
        if op.opcode is ops.ADD:
            for grown, step in op.operands, op.operands[::-1]:
                if (so_far := growth(grown, depth + 1)) is not None:
                    return so_far.plus(known.ranges[step])
        ways = op.operands[1:] if op.opcode is ops.SELECT else []
        ways += [source for target, source in op.flows() if target is value and op.opcode is ops.IF]
        found = [growth(way, depth + 1) for way in ways]
        return reduce(Interval.union, filter(None, found)) if found and all(found) else None

    step = growth(loop.regions[0].yielded[slot], 0)
    if step is None or is_undefined(first):
        return None
    reach = known.ranges[first].plus(step.times(Interval(0, known.most_passes(loop))))
    return reach if reach.fits(carried.type) else None

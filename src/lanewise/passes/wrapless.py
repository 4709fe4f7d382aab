"""Tests before a loop that its counter cannot wrap or stand still, where no launch fact shows that.

In `for (t = i; t < w * h; t += 256)` the bound may be any number at all. Once it is known to leave
room for a step, the loop gets a count, and all that follows from one. The other case keeps a copy
of the loop, which is marked as rare and left as it is.

Legal: both arms hold the same loop. The test is uniform if the loop has a warp operation.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.negative_indices import sign_tested
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.trip_counts import Wish, wishes
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import LOCAL
from lanewise.passes.counted_loops import exits
from lanewise.passes.editing import arm_with_copy, conjuncts, rewrite_loops, size
from lanewise.passes.guards import guards_of

MAX_SIZE = 300
_MAX_SHIFT = 16


def assume_no_wrapping(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        wanted = next(filter(None, _wanted(loop, known)), None)
        if not wanted or size(loop) > MAX_SIZE:
            return False
        # The rare copy would keep a local array in memory for both.
        if any(x.type is LOCAL for op in loop.walk() for x in op.operands):
            return False
        if not known.may_regroup(loop, (wish.value for wish in wanted)):
            return False
        usual, _ = arm_with_copy(builder, loop)
        rare, twin = arm_with_copy(builder, loop)
        twin.attribute = ops.RARE
        granted = builder.all(_is_granted(builder, wish) for wish in wanted)
        builder.define(loop.results, builder.branch(granted, usual, rare))
        message = "this loop's counter could wrap in theory, so that is ruled out before it starts"
        kernel.remark(loop.location, "normalize", message)
        return True

    return rewrite_loops(kernel.body, edit)


def _wanted(loop: Op, known: Known) -> Iterator[list[Wish]]:
    for leaving, _ in exits(loop):
        for test, truth in conjuncts(leaving.operands[0], False):
            yield wishes(loop, test, truth, known, for_good=False)
    for _, tests in guards_of(loop):
        for test, truth in tests:
            yield wishes(loop, test, truth, known, for_good=True)
            yield wishes(loop, test, not truth, known, for_good=True)
    if known.kernel.for_gpu:
        yield from _for_wraparound(loop, known)


def _for_wraparound(loop: Op, known: Known) -> Iterator[list[Wish]]:
    """Python counts a negative index from the end. One that only grows needs just a first test."""
    for op in loop.regions[0].ops:
        tested = sign_tested(op)
        line = known.exact_line(tested, loop) if tested else None
        if line and (line.step.number or 0) > 0:
            for value in (x for x, *others in filter(None, line.start.terms) if not others):
                rest = line.start - Polynomial.variable(value)
                least = -known.polynomials.interval(rest, loop).low
                if known.ranges.at(loop, value).low < min(least, 0) and abs(least) <= _MAX_SHIFT:
                    yield [Wish(value, Interval(least, value.type.highest))]


def _is_granted(builder: Builder, wish: Wish) -> Value:
    value, (low, high) = wish
    too_low = builder.value(ops.LT, value, constant(value.type, max(low, value.type.lowest)))
    too_high = builder.value(ops.LT, constant(value.type, min(high, value.type.highest)), value)
    return builder.value(ops.NOT, builder.value(ops.OR, too_low, too_high))

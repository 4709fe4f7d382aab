"""Guard entailment: a guard around all of a loop's work becomes the loop's bounds or its step.

    for k in range(n):                   for k in range(max(0, lo), min(n, hi)):
        if lo <= k < hi:          ->         work(k)
            work(k)

Legal: a pass in which the guard fails does nothing, and the rest run in their old order. Dropping
the last passes leaves the same lanes together in each of the others. Dropping earlier ones does so
only if the guard is uniform, so otherwise the loop must have no warp operation or barrier.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lanewise.analysis.known import Known
from lanewise.analysis.trip_counts import Window, first_value, window
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import BOOL, I64
from lanewise.passes.editing import conjuncts, is_plain, rewrite_loops, run_of_passes
from lanewise.passes.unroll import is_short_window

_Test = tuple[Value, bool]


def guards_to_bounds(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        for guard, tests in guards_of(loop):
            if _to_bounds(builder, loop, tests, known):
                message = "this guard holds in one run of passes, so it now bounds the loop"
            elif any(_to_step(builder, loop, test, known) for test in tests):
                message = "this guard holds at regular intervals, so it is now the loop's step"
            else:
                continue
            kernel.remark(guard.location, "guard", message)
            return True
        return False

    return rewrite_loops(kernel.body, edit)


def guards_of(loop: Op) -> Iterator[tuple[Op, list[_Test]]]:
    """The choices without which a pass does nothing, each with the tests that must all hold."""
    for guard in loop.regions[0].ops if is_plain(loop) else ():
        for works in (True, False) if guard.opcode in (ops.IF, ops.SELECT) else ():
            if _idle_unless(loop, guard.operands[0], works):
                yield guard, list(conjuncts(guard.operands[0], works))


def _to_bounds(builder: Builder, loop: Op, tests: list[_Test], known: Known) -> bool:
    windows = {test: found for test in tests if (found := window(loop, *test, known))}
    if not known.may_regroup(loop, (test for (test, _), found in windows.items() if found.opens)):
        windows = {test: found for test, found in windows.items() if not found.opens}
    whole = Window(*([edge for x in windows.values() for edge in x[side]] for side in (0, 1)))
    if not windows or (is_short_window(loop) and not _is_narrow(whole)):
        return False
    if not whole.closes and not known.kernel.for_gpu and _scatters(loop, list(windows), known):
        return False
    first, end = whole.build(builder, loop.operands[0])
    count = (
        builder.value(ops.SUB, builder.value(ops.MAX, end, first), first) if whole.opens else end
    )
    decided = {test: constant(BOOL, truth) for test, truth in windows}
    shifted = partial(builder.value, ops.ADD, first)
    builder.define(
        loop.results, run_of_passes(builder, loop, count, loop.operands[1:], shifted, decided)
    )
    return True


def _is_narrow(whole: Window) -> bool:
    """Whether the run of passes has a constant length, wherever it starts."""
    return any(a.room == b.room for a in whole.opens for b in whole.closes)


def _scatters(loop: Op, tests: list[_Test], known: Known) -> bool:
    """Whether lanes that start at different passes would lose a vector access on the CPU."""
    if all(known.uniformity[test].uniform for test, _ in tests):
        return False
    addresses = (op.operands[0] for op in loop.walk() if op.opcode in (ops.LOAD, ops.STORE))
    return any(x in known.inside(loop) and not known.uniformity[x].varying for x in addresses)


def _to_step(builder: Builder, loop: Op, tested: _Test, known: Known) -> bool:
    """For `(start + pass) % period == wanted`."""
    (test, truth), inside = tested, known.inside(loop)
    sides = sorted(test.made_by(ops.EQ), key=lambda side: side not in inside)
    if not sides or sides[1] in inside or not (parts := _remainder(sides[0], known)):
        return False
    (counter, period), wanted = parts, sides[1]
    # A mask sees no wrapping.
    line = (known.line if sides[0].made_by(ops.AND) else known.exact_line)(counter, loop)
    if line is None or line.step.number not in (1, -1) or period in inside:
        return False
    if not (truth or (period.number == 2 and wanted.number in (0, 1))):
        return False
    if not known.may_regroup(loop, [test]):
        return False
    period, wanted = builder.resize(period, I64), builder.resize(wanted, I64)
    wanted = wanted if truth else constant(I64, 1 - wanted.number)
    start = builder.resize(first_value(builder, loop, counter, known), I64)
    start = builder.value(ops.FLOORMOD, start, period)
    gap = builder.value(ops.SUB, *(wanted, start)[:: line.step.constant])
    first = builder.value(ops.FLOORMOD, gap, period)
    room = builder.value(ops.MAX, loop.operands[0], constant(I64, 0))
    room = builder.value(ops.SUB, builder.value(ops.SUB, room, constant(I64, 1)), first)
    count = builder.value(ops.ADD, builder.value(ops.FLOORDIV, room, period), constant(I64, 1))
    count = builder.value(
        ops.SELECT, builder.value(ops.ULT, wanted, period), count, constant(I64, 0)
    )

    def number(index: Value) -> Value:
        return builder.value(ops.ADD, first, builder.value(ops.MUL, index, period))

    decided = {test: constant(BOOL, truth)}
    builder.define(
        loop.results, run_of_passes(builder, loop, count, loop.operands[1:], number, decided)
    )
    return True


def _remainder(value: Value, known: Known) -> tuple[Value, Value] | None:
    """What it is the remainder of, and by which positive number."""
    if (parts := value.made_by(ops.FLOORMOD)) and known.ranges[parts[1]].low > 0:
        return parts[0], parts[1]
    mask = parts[1].number if (parts := value.made_by(ops.AND)) and value.type is not BOOL else None
    if mask and 0 < mask < value.type.highest and mask & mask + 1 == 0:
        return parts[0], constant(value.type, mask + 1)
    return None


def _idle_unless(loop: Op, condition: Value, works: bool) -> bool:
    """Whether a pass does nothing when the condition is not `works`."""
    body, idle = loop.regions[0], int(works)
    given: dict[Value, Value] = {}
    for op in body.ops[:-1]:
        if op.opcode is ops.IF and op.operands[0] is condition:
            if len(op.regions[idle].ops) > 1:
                return False
            kept = op.regions[idle].yielded
        elif op.opcode is ops.SELECT and op.operands[0] is condition:
            kept = [op.operands[1 + idle]]
        elif op.opcode.pure or op.opcode is ops.LOAD:
            continue
        else:
            return False
        given.update(zip(op.results, [given.get(value, value) for value in kept], strict=True))
    yielded = [given.get(value, value) for value in body.yielded]
    return all(new is old for new, old in zip(yielded, body.arguments[1:], strict=True))

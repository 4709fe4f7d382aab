"""Splits a loop where a test of the pass changes its outcome. That peels a first or a last pass.

    for k in range(n):                           first(0)
        first(k) if k == 0 else rest(k)    ->    for k in range(1, n): rest(k)

Legal: the pieces run the same passes in the same order. The test is uniform, so lanes that shared a
pass still do.
"""

from __future__ import annotations

from functools import partial

from lanewise.analysis.known import Known
from lanewise.analysis.trip_counts import Window, window
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import BOOL, I64
from lanewise.passes.editing import conjuncts, is_plain, rewrite_loops, run_of_passes, size

MAX_TESTS = 3
MAX_SIZE = 400
"""In ops, of a loop with each of the copies that its tests would make."""


def split_loops(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body = loop.regions[0]
        if not is_plain(loop) or size(loop) * 2 > MAX_SIZE:
            return False
        solved = {
            test: (choice, found)
            for choice in body.walk()
            if choice.opcode is ops.IF or choice.opcode is ops.SELECT
            for test in _tests(choice.operands[0])
            if test in known.inside(loop) and (found := window(loop, test, True, known))
            if known.uniformity[test].uniform and known.may_regroup(loop, [test, loop.operands[0]])
        }
        if not 0 < len(solved) <= MAX_TESTS or size(loop) * (1 + len(solved)) > MAX_SIZE:
            return False
        test, (choice, found) = next(iter(solved.items()))
        builder.define(loop.results, _pieces(builder, loop, test, found))
        message = "this test depends on the pass alone, so the loop is split where it changes"
        kernel.remark(choice.location, "peel", message)
        return True

    return rewrite_loops(kernel.body, edit)


def _tests(condition: Value) -> dict[Value, bool]:
    return dict([*conjuncts(condition, True), *conjuncts(condition, False)])


def _pieces(builder: Builder, loop: Op, test: Value, holds: Window) -> list[Value]:
    zero, carried = constant(I64, 0), loop.operands[1:]
    count = builder.value(ops.MAX, loop.operands[0], zero)
    first, end = holds.build(builder, count)
    first = builder.value(ops.MIN, first, count)
    end = builder.value(ops.MAX, end, first)
    for start, stop, truth in (zero, first, False), (first, end, True), (end, count, False):
        passes = builder.value(ops.SUB, stop, start)
        shifted = partial(builder.value, ops.ADD, start)
        carried = run_of_passes(
            builder, loop, passes, carried, shifted, {test: constant(BOOL, truth)}
        )
    return carried

"""Loop normalization, second half: an exit test that can be solved becomes the loop's count.

Legal: a test at the top stands before anything with an effect and leaves the carried values as they
are, so failing it in pass n is the same as having run n passes. A test at the bottom has nothing
after it, so that is n + 1 passes. Each lane has its own count, and leaves in the pass that it did.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.known import Known
from lanewise.analysis.trip_counts import passes_while
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import BOOL, I64
from lanewise.passes.editing import (
    cap_count,
    carry,
    conjuncts,
    keeps_carried,
    rewrite_loops,
    substitute,
    with_outcome,
)


def count_loops(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        for leaving, at_top in exits(loop):
            for test, truth in conjuncts(leaving.operands[0], False):
                passes = passes_while(loop, test, truth, known)
                if passes is None:
                    continue
                if at_top:
                    cap_count(builder, loop, passes.build(builder, 0))
                    substitute(loop.regions[0].ops, {test: constant(BOOL, truth)})
                else:
                    count = builder.value(ops.MAX, passes.build(builder, 1), constant(I64, 1))
                    _end_at_bottom(loop, leaving, test, truth)
                    cap_count(builder, loop, count)
                builder.region.ops.append(loop)
                message = "this loop's number of passes is worked out before it starts"
                kernel.remark(loop.location, "normalize", message)
                return True
        return False

    return rewrite_loops(kernel.body, edit)


def exits(loop: Op) -> Iterator[tuple[Op, bool]]:
    """The breaks at the top and at the bottom, each with whether it is at the top."""
    body = loop.regions[0]
    steps = [op for op in body.ops[:-1] if not op.opcode.pure and op.opcode is not ops.LOAD]
    for op in steps:
        if op.opcode is not ops.BREAK_IF or not keeps_carried(loop, op.operands[1:]):
            break
        yield op, True
    for op in reversed(steps):
        if op.opcode is not ops.BREAK_IF:
            break
        is_only_end = loop.operands[0].number == ops.FOREVER and op is steps[-1]
        if op.operands[1:] == body.yielded or is_only_end:
            yield op, False
        if op.operands[1:] != body.yielded:
            break


def _end_at_bottom(loop: Op, leaving: Op, test: Value, truth: bool) -> None:
    """Makes running out of passes give what the break gave, and takes the test out of the break."""
    body = loop.regions[0]
    for slot, given in enumerate(leaving.operands[1:]):
        # They were shown for the passes that go on, and the last one now yields too.
        body.arguments[slot + 1].bounds = None
        if given is not body.yielded[slot]:
            on_breaks = [op.operands[slot + 1] for op in body.breaks]
            carry(loop, Value(given.type), loop.operands[slot + 1], given, on_breaks)
            loop.results[slot], loop.results[-1] = loop.results[-1], loop.results[slot]
    head, position = Builder(location=leaving.location), body.ops.index(leaving)
    leaving.operands[0] = with_outcome(head, leaving.operands[0], test, truth)
    body.ops[position:position] = head.region.ops

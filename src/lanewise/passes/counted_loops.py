"""Loop normalization, second half: an exit test that can be solved becomes the loop's count.

Legal: the test stands before anything with an effect and leaves the carried values as they are, so
failing it in pass n is the same as having run n passes. Each lane has its own count, and so leaves
in the same pass as before.
"""

from __future__ import annotations

from lanewise.analysis.ranges import Ranges
from lanewise.analysis.trip_counts import passes_while
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, constant
from lanewise.ir.types import BOOL
from lanewise.passes.editing import cap_count, conjuncts, keeps_carried, rewrite, substitute


def count_loops(kernel: Kernel) -> bool:
    ranges = Ranges(kernel)

    def edit(builder: Builder, loop: Op) -> bool:
        body = loop.regions[0]
        for op in body.ops:
            if op.opcode.pure or op.opcode is ops.LOAD:
                continue
            if op.opcode is not ops.BREAK_IF or not keeps_carried(loop, op.operands[1:]):
                break
            for test, truth in conjuncts(op.operands[0], False):
                if passes := passes_while(loop, test, truth, ranges):
                    cap_count(builder, loop, passes.build(builder))
                    substitute(body.ops, {test: constant(BOOL, truth)})
                    builder.region.ops.append(loop)
                    message = "this loop's number of passes is worked out before it starts"
                    kernel.remark(loop.location, "normalize", message)
                    return True
        return False

    return rewrite(kernel.body, ops.LOOP, edit)

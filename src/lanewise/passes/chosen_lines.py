"""An index that picks one of two directions, the same in every pass, gets a start and a step.

`down ? n - 1 - k : k` is `(down ? n - 1 : 0) + k * (down ? -1 : 1)`. Both choices leave the loop,
and the address is linear again.

Legal: the identity holds in wrapping arithmetic, in each lane by itself.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.analysis.lines import built
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op
from lanewise.ir.types import BOOL
from lanewise.passes.editing import replace_in_passes, rewrite_loops


def join_chosen_lines(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body, head, joined = loop.regions[0], Builder(location=loop.location), {}
        for op in body.ops:
            if op.opcode is not ops.SELECT or op.operands[0] in known.inside(loop):
                continue
            (test, *sides), type = op.operands, op.result.type
            if type.kind != "int" or type is BOOL:
                continue
            lines = [line for x in sides if (line := known.line(x, loop)) and line.step.terms]
            if len(lines) == 2:
                start, step = (
                    head.value(ops.SELECT, test, built(head, a, type), built(head, b, type))
                    for a, b in zip(*lines, strict=True)
                )
                travel = head.value(ops.MUL, head.resize(body.arguments[0], type), step)
                joined[op.result] = head.value(ops.ADD, start, travel)
        if joined:
            replace_in_passes(loop, head, joined)
            builder.region.ops.append(loop)
            message = "this loop's index has its direction chosen once, before it starts"
            kernel.remark(loop.location, "normalize", message)
        return bool(joined)

    return rewrite_loops(kernel.body, edit)

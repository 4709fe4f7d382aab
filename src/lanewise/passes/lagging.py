"""Works out from the number of the pass a value that only remembers the pass before.

That is `i` in a loop that ends with `i = (k + 1) * 256`, or a flag that the first pass clears.

Legal: what the loop yields there depends on the number of the pass alone. So pass k finds what that
was for k - 1, and the first pass finds the initial value.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.analysis.lines import built
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant, is_undefined, leaves
from lanewise.ir.types import BOOL, I64
from lanewise.passes.editing import replace_in_passes, rewrite_loops


def close_lagging_values(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body, head = loop.regions[0], Builder(location=loop.location)
        slots = [n for n, x in enumerate(body.yielded) if _follows_the_pass(x, loop, known)]
        used = {x for op in body.walk() for x in op.operands} if slots else set()
        closed = {
            body.arguments[slot + 1]: value
            for slot in slots
            if body.arguments[slot + 1] in used and (value := _closed(head, loop, slot, known))
        }
        if closed:
            replace_in_passes(loop, head, closed)
            builder.region.ops.append(loop)
            message = "this loop's counters are derived from the number of the pass"
            kernel.remark(loop.location, "normalize", message)
        return bool(closed)

    return rewrite_loops(kernel.body, edit)


def _follows_the_pass(value: Value, loop: Op, known: Known) -> bool:
    index = loop.regions[0].arguments[0]
    return value.type.kind == "int" and leaves([value], known.inside(loop)) <= {index}


def _closed(builder: Builder, loop: Op, slot: int, known: Known) -> Value | None:
    index = loop.regions[0].arguments[0]
    first, following = loop.operands[slot + 1], loop.regions[0].yielded[slot]
    if first.number is not None and following.number is not None and not is_undefined(first):
        return builder.value(
            ops.SELECT, builder.value(ops.EQ, index, constant(I64, 0)), first, following
        )
    line = known.line(following, loop) if following.type is not BOOL else None
    if (
        line is None
        or (line.start - line.step - known.polynomials[first]).wrapped(first.type).terms
    ):
        return None
    step = built(builder, line.step, first.type)
    return builder.value(
        ops.ADD, first, builder.value(ops.MUL, builder.resize(index, first.type), step)
    )

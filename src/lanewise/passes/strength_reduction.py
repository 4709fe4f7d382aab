"""Turns a count that takes a division by a variable back into a test in each pass.

That waits until nothing more is to be learned from the count. LLVM then makes a counter of each
multiple of the number of the pass.

Legal: for a positive step, `pass < room // step + 1` is `pass * step <= room`, and that product
cannot overflow before the test fails.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.analysis.prover import divided_count
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, constant
from lanewise.ir.types import I64


def reduce_strength(kernel: Kernel, known: Known) -> bool:
    changed = [loop for loop in known.by_opcode[ops.LOOP] if _test_instead_of_dividing(loop, known)]
    for loop in changed:
        message = "this loop's index advances by addition, with no multiplication or division"
        kernel.remark(loop.location, "strength", message)
    return bool(changed)


def _test_instead_of_dividing(loop: Op, known: Known) -> bool:
    room, step = divided_count(loop.operands[0]) or (None, None)
    if room is None or step is None or step.number is not None:
        return False
    steps = known.ranges.at(loop, step)
    if steps.low <= 0 or known.ranges[room].high + steps.high >= I64.highest:
        return False
    body, head = loop.regions[0], Builder(location=loop.location)
    done = head.value(ops.LT, room, head.value(ops.MUL, step, body.arguments[0]))
    head.effect(ops.BREAK_IF, done, *body.arguments[1:])
    body.ops[:0] = head.region.ops
    loop.operands[0] = constant(I64, known.ranges[room].high + 1)
    return True

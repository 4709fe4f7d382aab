"""Undoes the costly parts of a normalized loop, once nothing more is to be learned from them.

A count that takes a division by a variable becomes a test in each pass, and a multiple of the
number of the pass becomes a counter of its own.

Legal: for a positive step, `pass < room // step + 1` is `pass * step <= room`, and that product
cannot overflow before the test fails. The counters wrap as the products do.
"""

from __future__ import annotations

from lanewise.analysis.prover import divided_count
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import I64
from lanewise.passes.editing import rewrite


def reduce_strength(kernel: Kernel) -> bool:
    ranges = Ranges(kernel)

    def edit(builder: Builder, loop: Op) -> bool:
        changed = test_instead_of_dividing(loop, ranges)
        if _add_instead_of_multiplying(loop) or changed:
            builder.region.ops.append(loop)
            message = "this loop's index advances by addition, with no multiplication or division"
            kernel.remark(loop.location, "strength", message)
            return True
        return False

    return rewrite(kernel.body, ops.LOOP, edit)


def test_instead_of_dividing(loop: Op, ranges: Ranges) -> bool:
    room, step = divided_count(loop.operands[0]) or (None, None)
    if room is None or step is None or step.number is not None or ranges[step].low <= 0:
        return False
    if ranges[room].high + ranges[step].high >= I64.highest:
        return False
    body, head = loop.regions[0], Builder(location=loop.location)
    done = head.value(ops.LT, room, head.value(ops.MUL, step, body.arguments[0]))
    head.effect(ops.BREAK_IF, done, *body.arguments[1:])
    body.ops[:0] = head.region.ops
    loop.operands[0] = constant(I64, ranges[room].high + 1)
    return True


def _add_instead_of_multiplying(loop: Op) -> bool:
    body, inside = loop.regions[0], loop.defined()
    counters: dict[Value, Value] = {}
    for op in loop.walk():
        if op.opcode is ops.MUL and body.arguments[0] in op.operands:
            steps = [operand for operand in op.operands if operand not in inside]
            if steps:
                op.opcode, op.operands = ops.COPY, [counters.setdefault(steps[0], Value(I64))]
    breaks, tail = body.breaks, Builder(body, loop.location)
    end = body.ops.pop()
    for step, counter in counters.items():
        loop.operands.append(constant(I64, 0))
        loop.results.append(Value(I64, loop))
        body.arguments.append(counter)
        end.operands.append(tail.value(ops.ADD, counter, step))
        for leaving in breaks:
            leaving.operands.append(counter)
    body.ops.append(end)
    return bool(counters)

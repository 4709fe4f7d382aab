"""Unrolls a loop of a few passes completely, where that makes an index or a lane distance constant.

Legal: the count is the same constant in every lane, so each copy runs with the lanes of its pass.
After a break, the later copies run in the `else` of its condition.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.polling import sources
from lanewise.ir.types import I64, LOCAL
from lanewise.passes.editing import rewrite, size

# In ops after unrolling. An array in registers is worth far more code than a saved loop counter.
MAX_SIZE = 96
MAX_SIZE_FOR_CONSTANTS = 4096
MAX_BREAKS = 32


def unroll(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        count = loop.operands[0].number
        if count is None or count * len(loop.regions[0].breaks) > MAX_BREAKS:
            return False
        growth = (count - 1) * size(loop)
        if growth > MAX_SIZE and (growth > MAX_SIZE_FOR_CONSTANTS or not _yields_constants(loop)):
            return False
        builder.define(loop.results, _unrolled(builder, loop, count))
        kernel.remark(loop.location, "unroll", f"this loop is unrolled: it has {count} passes")
        return True

    return rewrite(kernel.body, ops.LOOP, edit)


def _yields_constants(loop: Op) -> bool:
    """Whether the pass decides a place in a local array, or the lane that a shuffle reads."""
    wanted = [op.operands[1] for op in loop.walk() if _is_local_offset(op)]
    wanted += [op.operands[2] for op in loop.walk() if _is_relative_shuffle(op)]
    return not sources(loop, wanted).isdisjoint(loop.regions[0].arguments)


def _is_local_offset(op: Op) -> bool:
    return op.opcode is ops.OFFSET and op.result.type is LOCAL


def _is_relative_shuffle(op: Op) -> bool:
    return op.opcode is ops.SHUFFLE and op.attribute != "index"


def _unrolled(builder: Builder, loop: Op, count: int) -> list[Value]:
    body, carried = loop.regions[0], loop.operands[1:]
    open_breaks: list[tuple[Region, Value, list[Value]]] = []
    for number in range(count):
        renamed = dict(zip(body.arguments, [constant(I64, number), *carried], strict=True))
        for op in body.ops[:-1]:
            if op.opcode is ops.BREAK_IF:
                condition, *results = (renamed.get(value, value) for value in op.operands)
                open_breaks.append((builder.region, condition, results))
                builder.region = Region()
            else:
                builder.copy(op, renamed)
        carried = [renamed.get(value, value) for value in body.yielded]
    for outer, condition, results in reversed(open_breaks):
        builder.effect(ops.YIELD, *carried)
        rest, builder.region = builder.region, outer
        carried = builder.branch(condition, builder.yielding(*results), rest)
    return carried

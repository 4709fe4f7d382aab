"""Brings a loop that can break to the shape of Triton's `while`: no count, and a single test."""

from __future__ import annotations

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, TRUE, Op, Region, Value, constant
from lanewise.ir.types import I64
from lanewise.passes.editing import carry, substitute


def with_one_test(original: Op) -> Op:
    """A copy of the loop, which may have one more result."""
    loop = Builder().copy(original, {})
    body, count = loop.regions[0], loop.operands[0]
    index, *carried = body.arguments
    if count.number != ops.FOREVER or len(body.breaks) > 1:
        builder = Builder(location=loop.location)
        is_over = builder.value(ops.NOT, builder.value(ops.LT, index, count))
        first = Op(ops.BREAK_IF, [is_over, *carried], location=loop.location)
        done, *values = _nested(builder, [first, *body.ops])
        builder.effect(ops.BREAK_IF, done, *values)
        builder.effect(ops.YIELD, *values)
        body.ops = builder.region.ops
    if any(index in op.operands for op in body.walk()):
        counter, tail = Value(I64), Builder(location=loop.location)
        substitute(body.ops, {index: counter})
        following = tail.value(ops.ADD, counter, constant(I64, 1))
        body.ops[-1:-1] = tail.region.ops
        carry(loop, counter, constant(I64, 0), following, [counter])
    return loop


def _nested(builder: Builder, within: list[Op]) -> list[Value]:
    """Emits a pass with branches for its breaks. Gives whether it broke, and the carried values."""
    for position, op in enumerate(within[:-1]):
        if op.opcode is ops.BREAK_IF:
            with builder.inside(Region()) as rest:
                builder.effect(ops.YIELD, *_nested(builder, within[position + 1 :]))
            return builder.branch(op.operands[0], builder.yielding(TRUE, *op.operands[1:]), rest)
        builder.region.ops.append(op)
    return [FALSE, *within[-1].operands]

"""In a loop, multiplies by the reciprocal of an invariant instead of dividing by it.

The reciprocal is worked out before the loop. A GPU's back end has the host do that for a divisor
that is the same in the whole launch, so this is for the others.

Legal: with `2^(l-1) < d <= 2^l`, `m = ceil(2^(31+l) / d)` is too large by less than `2^l / d`. For
`x` below 2^31 that moves `x * m / 2^(31+l)` by less than `1 / d`, so its floor is `x // d`.
"""

from __future__ import annotations

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant, leaves
from lanewise.ir.types import I32, Type, integer
from lanewise.passes.editing import rewrite

MIN_PASSES = 8
"""The reciprocal costs about four divisions."""

_KINDS = ops.FLOORDIV, ops.FLOORMOD


def multiply_by_reciprocals(kernel: Kernel, known: Known) -> bool:
    def is_worth_it(op: Op, loop: Op) -> bool:
        dividend, divisor = op.operands
        if dividend not in known.inside(loop) or divisor in known.inside(loop):
            return False
        if all(x.op and x.op.opcode in (ops.PARAM, ops.GRID_DIM) for x in leaves([divisor])):
            return False
        fits = (known.ranges[x].within(Interval(0, I32.highest)) for x in op.operands)
        return all(fits) and known.most_passes(loop) >= MIN_PASSES

    loops = known.by_opcode[ops.LOOP]
    chosen = {op for x in loops for op in x.walk() if op.opcode in _KINDS and is_worth_it(op, x)}

    def edit(builder: Builder, op: Op) -> bool:
        if op in chosen:
            operands = (builder.resize(x, I32) for x in op.operands)
            result = by_reciprocal(builder, op.opcode, I32, *operands)
            builder.define(op.results, [builder.resize(result, op.result.type)])
            message = "this divides by an invariant, so it now multiplies by the reciprocal"
            kernel.remark(op.location, "division", message)
        return op in chosen

    return bool(chosen) and rewrite(kernel.body, ops.FLOORDIV, edit) | rewrite(
        kernel.body, ops.FLOORMOD, edit
    )


def by_reciprocal(
    builder: Builder, opcode: ops.Opcode, type: Type, x: Value, divisor: Value
) -> Value:
    """Neither operand may be negative."""
    wide, value = integer(2 * type.bits), builder.value
    below = value(ops.SUB, divisor, constant(type, 1))
    shift = builder.resize(
        value(ops.SUB, constant(type, 2 * type.bits - 1), value(ops.CLZ, below)), wide
    )
    scaled = value(ops.ADD, value(ops.SHL, constant(wide, 1), shift), builder.resize(below, wide))
    reciprocal = builder.resize(value(ops.UDIV, scaled, builder.resize(divisor, wide)), type)
    product = value(ops.MUL, *(builder.resize(y, wide, signed=False) for y in (x, reciprocal)))
    quotient = builder.resize(value(ops.LSHR, product, shift), type)
    if opcode is ops.FLOORDIV:
        return quotient
    remainder, zero = value(ops.SUB, x, value(ops.MUL, quotient, divisor)), constant(type, 0)
    return value(ops.SELECT, value(ops.EQ, divisor, zero), zero, remainder)

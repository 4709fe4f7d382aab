"""Float64 becomes float32 where the bits are the same, and small powers become products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lanewise.analysis.intervals import Interval
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant, is_undefined, undefined
from lanewise.ir.ops import Opcode
from lanewise.ir.types import F32, F64, Type
from lanewise.passes.rules.table import Context, rule

KEEP_PRECISION = (
    ops.FNEG,
    ops.FABS,
    ops.FMIN,
    ops.FMAX,
    ops.FMINNUM,
    ops.FMAXNUM,
    ops.COPYSIGN,
    ops.FLOOR,
    ops.CEIL,
    ops.FTRUNC,
    ops.RINT,
)
"""Of float32s these give a float32, however precisely they are computed."""

_NARROWED = "this float64 operation is done in float32, which gives the same bits"


def as_single(value: Value) -> Value | None:
    """The float32 that a float64 is exactly."""
    if is_undefined(value):
        return undefined(F32)
    if value.number is not None:
        single = constant(F32, value.number)
        return single if single.number == value.number else None
    return next(iter(value.made_by(ops.FCAST)), None)


def _singles(values: Sequence[Value]) -> list[Value]:
    found = [single for value in values if value.type is F64 and (single := as_single(value))]
    is_widened = len(found) == len(values) and any(x.number is None for x in found)
    return found if is_widened else []


@rule(ops.FCAST)
def _there_and_back(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    return next((source for source in x.made_by(ops.FCAST) if source.type is type is F32), None)


@rule(*KEEP_PRECISION, ops.FEQ, ops.FLT, ops.FLE, ops.FTOSI, ops.FTOUI)
def _exact_in_singles(c: Context, opcode: Opcode, type: Type, *operands: Value) -> Value | None:
    if not (singles := _singles(operands)):
        return None
    c.remark("narrow", _NARROWED)
    narrow = c.value(opcode, *singles, type=F32 if type is F64 else type)
    return c.value(ops.FCAST, narrow, type=F64) if type is F64 else narrow


@rule(ops.FLT, ops.FLE)
def _single_against_a_constant(
    c: Context, opcode: Opcode, type: Type, a: Value, b: Value
) -> Value | None:
    """No float32 lies between the constant and its neighbour on the side where the test holds."""
    is_upper = b.number is not None
    limit, singles = (b if is_upper else a).number, _singles([a if is_upper else b])
    if limit is None or not singles or limit != limit:
        return None
    nearest = np.float32(constant(F32, limit).number)
    if (float(nearest) > limit) == is_upper:
        nearest = np.nextafter(nearest, np.float32(-np.inf if is_upper else np.inf))
    c.remark("narrow", _NARROWED)
    sides = singles[0], constant(F32, float(nearest))
    return c.value(ops.FLE, *(sides if is_upper else sides[::-1]))


@rule(ops.SELECT)
def _choice_of_singles(
    c: Context, _: Opcode, type: Type, test: Value, *choices: Value
) -> Value | None:
    singles = _singles(choices)
    return c.value(ops.FCAST, c.value(ops.SELECT, test, *singles), type=F64) if singles else None


@rule(ops.FCAST)
def _rounded_twice(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    """Float64 has over twice the digits, so one operation rounded to it first rounds alike."""
    op = x.op
    if op is None or type is not F32:
        return None
    if op.opcode is ops.SELECT and any(
        _singles([y]) or y.number is not None for y in op.operands[1:]
    ):
        choices = (c.value(ops.FCAST, y, type=F32) for y in op.operands[1:])
        return c.value(ops.SELECT, op.operands[0], *choices)
    if op.opcode in (ops.SITOF, ops.UITOF) and c.prover.interval(op.operands[0]).within(
        Interval(0 if op.opcode is ops.UITOF else -(2**53), 2**53)
    ):
        return c.value(op.opcode, op.operands[0], type=F32)
    is_basic = op.opcode in (ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV, ops.SQRT)
    if is_basic and (singles := _singles(op.operands)):
        c.remark("narrow", _NARROWED)
        return c.value(op.opcode, *singles)
    return None


@rule(ops.FDIV)
def _by_a_power_of_two(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if (
        b.number is None
        or abs(math.frexp(b.number)[0]) != 0.5
        or not 2**-126 <= abs(b.number) <= 2**126
    ):
        return None
    return c.value(ops.FMUL, a, constant(type, 1 / b.number))


@rule(ops.MATH)
def _small_power(c: Context, opcode: Opcode, type: Type, x: Value, *rest: Value) -> Value | None:
    """Each is within the error that `pow` may have, and agrees with it on zeros and infinities."""
    exponent = rest[0].number if c.attribute == "pow" else None
    if exponent not in (-1, 0.5, 1, 2, 3, 4):
        return None
    c.remark("power", f"the power {exponent:g} is computed directly, with no call to `pow`")
    if exponent == 0.5:
        root = c.value(ops.SQRT, c.value(ops.FADD, x, constant(type, 0)))
        is_lowest = c.value(ops.FEQ, x, constant(type, -math.inf))
        return c.value(ops.SELECT, is_lowest, constant(type, math.inf), root)
    if exponent < 2:
        return x if exponent == 1 else c.value(ops.FDIV, constant(type, 1), x)
    square = c.value(ops.FMUL, x, x)
    return square if exponent == 2 else c.value(ops.FMUL, square, x if exponent == 3 else square)

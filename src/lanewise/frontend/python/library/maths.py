"""The `math` module, and CUDA's arithmetic intrinsics."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lanewise.frontend.python import promotion
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.intrinsics import Emit, intrinsic
from lanewise.frontend.python.promotion import BOOLEAN, INT32, INT64, UINT8, UINT32, UINT64, DType
from lanewise.frontend.python.terms import Scalar, Term, boolean, integer
from lanewise.ir import ops, types
from lanewise.ir.nodes import Value, constant
from lanewise.ir.ops import Opcode

_OPCODES = {
    "sqrt": ops.SQRT,
    "fabs": ops.FABS,
    "copysign": ops.COPYSIGN,
    "floor": ops.FLOOR,
    "ceil": ops.CEIL,
    "trunc": ops.FTRUNC,
}


def _math(name: str) -> Callable[[Emit], Emit]:
    return intrinsic(f"math.{name}", getattr(math, name))


def _as_float(emit: Emitter, x: Scalar) -> Scalar:
    return emit.converted(x, promotion.floating(x.dtype))


def _elementary(
    opcode: Opcode,
    arity: int,
    attribute: str | None = None,
    typing: Callable[..., DType] = promotion.floating,
) -> Emit:
    def apply(emit: Emitter, *operands: Scalar) -> Term:
        dtype = typing(*(operand.dtype for operand in operands))
        values = [emit.cast(operand, dtype) for operand in operands]
        result = Scalar(emit.value(opcode, *values, attribute=attribute), dtype)
        return emit.converted(result, promotion.rounded(dtype, *(x.dtype for x in operands)))

    def of_one(emit: Emitter, x: Scalar) -> Term:
        return apply(emit, x)

    def of_two(emit: Emitter, x: Scalar, y: Scalar) -> Term:
        return apply(emit, x, y)

    def of_three(emit: Emitter, x: Scalar, y: Scalar, z: Scalar) -> Term:
        return apply(emit, x, y, z)

    by_arity: list[Emit] = [of_one, of_two, of_three]
    return by_arity[arity - 1]


for _name, _opcode in _OPCODES.items():
    _math(_name)(_elementary(_opcode, len(_opcode.operands)))
for _name, _arity in ops.MATH_FUNCTIONS.items():
    _typing = promotion.math_power if _name == "pow" else promotion.floating
    _math("gamma" if _name == "tgamma" else _name)(_elementary(ops.MATH, _arity, _name, _typing))
intrinsic("cuda.cbrt")(_elementary(ops.MATH, 1, "cbrt"))
intrinsic("cuda.fma")(_elementary(ops.FMA, 3))


def _scaled(factor: float, emit: Emitter, x: Scalar) -> Term:
    x = _as_float(emit, x)
    return Scalar(emit.value(ops.FMUL, x.value, constant(x.value.type, factor)), x.dtype)


_math("degrees")(partial(_scaled, 180 / math.pi))
_math("radians")(partial(_scaled, math.pi / 180))


def _against_infinity(emit: Emitter, comparison: Opcode, x: Value) -> Value:
    return emit.value(comparison, emit.value(ops.FABS, x), constant(x.type, math.inf))


@_math("isnan")
def _isnan(emit: Emitter, x: Scalar) -> Term:
    value = _as_float(emit, x).value
    return boolean(emit.negation(emit.value(ops.FEQ, value, value)))


@_math("isinf")
def _isinf(emit: Emitter, x: Scalar) -> Term:
    return boolean(_against_infinity(emit, ops.FEQ, _as_float(emit, x).value))


@_math("isfinite")
def _isfinite(emit: Emitter, x: Scalar) -> Term:
    return boolean(_against_infinity(emit, ops.FLT, _as_float(emit, x).value))


@_math("modf")
def _modf(emit: Emitter, x: Scalar) -> Term:
    x = _as_float(emit, x)
    whole, is_infinite = emit.value(ops.FTRUNC, x.value), _against_infinity(emit, ops.FEQ, x.value)
    part = emit.select(is_infinite, constant(whole.type, 0), emit.value(ops.FSUB, x.value, whole))
    return Scalar(emit.value(ops.COPYSIGN, part, x.value), x.dtype), Scalar(whole, x.dtype)


def _split(emit: Emitter, x: Scalar) -> tuple[Value, Value]:
    """The mantissa and the 64-bit exponent that `frexp` gives."""
    layout, real = np.finfo(x.dtype), x.value.type
    whole = types.integer(real.bits)
    field, bias = 2 * layout.maxexp - 1, layout.maxexp - 2
    is_subnormal = emit.value(
        ops.FLT, emit.value(ops.FABS, x.value), constant(real, float(layout.smallest_normal))
    )
    raised = emit.value(ops.FMUL, x.value, constant(real, 2.0**layout.nmant))
    bits = emit.value(ops.BITCAST, emit.select(is_subnormal, raised, x.value), type=whole)

    biased = emit.value(ops.LSHR, bits, constant(whole, layout.nmant))
    biased = emit.value(ops.AND, biased, constant(whole, field))
    excess = emit.select(is_subnormal, i64(bias + layout.nmant), i64(bias))
    exponent = emit.value(ops.SUB, emit.wide(Scalar(biased, whole.dtype)), excess)

    cleared = emit.value(ops.AND, bits, constant(whole, ~(field << layout.nmant)))
    mantissa = emit.value(ops.OR, cleared, constant(whole, bias << layout.nmant))
    mantissa = emit.value(ops.BITCAST, mantissa, type=real)

    is_ordinary = emit.value(ops.AND, _against_infinity(emit, ops.FLT, x.value), emit.truth(x))
    return emit.select(is_ordinary, mantissa, x.value), emit.select(is_ordinary, exponent, i64(0))


@_math("frexp")
def _frexp(emit: Emitter, x: Scalar) -> Term:
    x = _as_float(emit, x)
    mantissa, exponent = _split(emit, x)
    return Scalar(mantissa, x.dtype), emit.converted(Scalar(exponent, INT64), INT32)


@_math("ldexp")
def _ldexp(emit: Emitter, x: Scalar, i: Scalar) -> Term:
    x = _as_float(emit, x)
    layout, real = np.finfo(x.dtype), x.value.type
    result, exponent = _split(emit, x)
    shift = emit.converted(integer(i, "the exponent of `math.ldexp`"), INT32)
    exponent = emit.value(ops.ADD, exponent, emit.wide(shift))
    limit = layout.maxexp + layout.nmant + 2
    exponent = emit.value(ops.MIN, emit.value(ops.MAX, exponent, i64(-limit)), i64(limit))
    # Each half is a normal power of two, and only the second product rounds.
    half = emit.value(ops.ASHR, exponent, i64(1))
    for part in (half, emit.value(ops.SUB, exponent, half)):
        biased = emit.value(ops.ADD, part, i64(layout.maxexp - 1))
        bits = Scalar(emit.value(ops.SHL, biased, i64(layout.nmant)), INT64)
        power = emit.value(ops.BITCAST, emit.cast(bits, types.integer(real.bits).dtype), type=real)
        result = emit.value(ops.FMUL, result, power)
    return Scalar(result, x.dtype)


def _bits(emit: Emitter, x: Scalar) -> Scalar:
    x = integer(x, "the argument of a bit operation")
    return emit.converted(x, UINT8) if x.dtype == BOOLEAN else x


def count_bits(opcode: Opcode, emit: Emitter, x: Scalar) -> Term:
    x = _bits(emit, x)
    return Scalar(emit.value(opcode, x.value), x.dtype)


intrinsic("cuda.popc")(partial(count_bits, ops.POPCOUNT))
intrinsic("bit_count")(partial(count_bits, ops.POPCOUNT))
intrinsic("cuda.clz")(partial(count_bits, ops.CLZ))


@intrinsic("cuda.brev")
def _brev(emit: Emitter, x: Scalar) -> Term:
    dtype = UINT64 if x.dtype.itemsize == 8 else UINT32
    return Scalar(emit.value(ops.BREV, emit.cast(_bits(emit, x), dtype)), dtype)


@intrinsic("cuda.ffs")
def _ffs(emit: Emitter, x: Scalar) -> Term:
    x = _bits(emit, x)
    zeros = emit.cast(Scalar(emit.value(ops.CTZ, x.value), x.dtype), UINT32)
    position = emit.value(ops.ADD, zeros, constant(zeros.type, 1))
    return Scalar(emit.select(emit.is_zero(x.value), constant(zeros.type, 0), position), UINT32)


@intrinsic("cuda.selp")
def _selp(emit: Emitter, test: Scalar, a: Scalar, b: Scalar) -> Term:
    dtype = promotion.common(a.dtype, b.dtype)
    return Scalar(emit.select(emit.truth(test), emit.cast(a, dtype), emit.cast(b, dtype)), dtype)

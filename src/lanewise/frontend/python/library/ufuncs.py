"""NumPy's ufuncs and the `operator` module. A ufunc computes in the types of one of its loops."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python import elementwise, operators, promotion, spelling
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.intrinsics import NAMED, intrinsic
from lanewise.frontend.python.library import builtins, complexes, maths, reductions
from lanewise.frontend.python.promotion import UINT64
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Scalar,
    Term,
    boolean,
    is_complex,
    number,
    scalar,
)
from lanewise.ir import ops
from lanewise.ir.nodes import constant
from lanewise.ir.ops import Opcode

Compute = Callable[..., Term]
"""A function of an emitter and scalars."""

_COMPARISONS: dict[type[ast.cmpop], tuple[Callable[..., Any], np.ufunc]] = {
    ast.Lt: (operator.lt, np.less),
    ast.LtE: (operator.le, np.less_equal),
    ast.Gt: (operator.gt, np.greater),
    ast.GtE: (operator.ge, np.greater_equal),
    ast.Eq: (operator.eq, np.equal),
    ast.NotEq: (operator.ne, np.not_equal),
}
_OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.invert,
}
_AS_IN_MATH = (
    *("sqrt", "cbrt", "fabs", "copysign", "hypot", "nextafter", "ldexp", "degrees", "radians"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "isnan", "isinf", "isfinite"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
_ON_COMPLEX = {
    **{
        getattr(np, x): f"cmath.{x}"
        for x in (*complexes.FUNCTIONS, "log", "isnan", "isinf", "isfinite")
    },
    **{getattr(np, x): f"np.{x}.complex" for x in complexes.ONLY_IN_NUMPY},
    **{_OPERATORS[x]: f"operator.{f.__name__}" for x, f in spelling.OPERATORS.items()},
    np.equal: "operator.eq",
    np.not_equal: "operator.ne",
    np.absolute: "abs",
    np.conjugate: "conjugate",
}


def _named(name: str, emit: Emitter, *operands: Term) -> Term:
    result: Term = NAMED[name].apply(emit, list(operands), {})
    return result


def _in_loop(ufunc: np.ufunc, compute: Compute, emit: Emitter, *operands: Term) -> Term:
    name = f"`np.{ufunc.__name__}`"
    if any(isinstance(operand, Array) for operand in operands):
        raise CompileError(
            f"{name} cannot make a new array in a kernel",
            "Apply it to one element, or pass the array for the results as its last argument.",
        )
    if ufunc.__name__.startswith("logical_"):
        return compute(emit, *operands)
    if any(map(is_complex, operands)) and ufunc in _ON_COMPLEX:
        return _named(_ON_COMPLEX[ufunc], emit, *operands)
    numbers = [scalar(operand, f"an argument of {name}") for operand in operands]
    loop = promotion.ufunc_loop(ufunc, tuple(each.dtype for each in numbers))
    if loop is None:
        given = " and ".join(each.dtype.name for each in numbers)
        raise CompileError(f"{name} does not take {given}", "Cast its arguments.")
    result = compute(emit, *map(emit.converted, numbers, loop))
    return emit.converted(scalar(result, "the result"), loop[-1])


def _ufunc(ufunc: np.ufunc, compute: Compute) -> None:
    @intrinsic(f"np.{ufunc.__name__}", ufunc)
    def call(emit: Emitter, *operands: Term, out: Term = NONE) -> Term:
        if len(operands) == ufunc.nin + 1 and out == NONE:
            operands, out = operands[:-1], operands[-1]
        if len(operands) != ufunc.nin or not (out == NONE or isinstance(out, Array)):
            raise CompileError(
                f"wrong arguments for `np.{ufunc.__name__}`",
                f"It takes {ufunc.nin}, and may take an array for the results.",
            )
        if not isinstance(out, Array):
            return _in_loop(ufunc, compute, emit, *operands)
        elementwise.compute(emit, out, operands, partial(_in_loop, ufunc, compute, emit))
        return out


def _unary(symbol: type[ast.unaryop], emit: Emitter, a: Term) -> Term:
    return operators.unary(emit, symbol, a)


def _binary(symbol: type[ast.operator], emit: Emitter, a: Term, b: Term) -> Term:
    return operators.binary(emit, symbol, a, b)


def _compare(symbol: type[ast.cmpop], emit: Emitter, a: Term, b: Term) -> Term:
    return boolean(operators.compare(emit, symbol, a, b))


def _logical(opcode: Opcode, emit: Emitter, *operands: Term) -> Term:
    return boolean(emit.value(opcode, *map(emit.truth, operands)))


def _rounded(opcode: Opcode, emit: Emitter, x: Scalar) -> Term:
    return Scalar(emit.value(opcode, x.value), x.dtype) if x.dtype.kind == "f" else x


def _sign(emit: Emitter, x: Scalar) -> Term:
    value = x.value
    for symbol, sign in ((ast.Lt, -1), (ast.Gt, 1), (ast.Eq, 0)):
        holds = operators.compare(emit, symbol, x, number(0, x.dtype))
        value = emit.select(holds, constant(value.type, sign), value)
    return Scalar(value, x.dtype)


def _signbit(emit: Emitter, x: Scalar) -> Term:
    return boolean(emit.is_negative(emit.value(ops.COPYSIGN, constant(x.value.type, 1), x.value)))


def _fmod(emit: Emitter, x: Scalar, y: Scalar) -> Term:
    if x.dtype.kind == "f":
        return _named("math.fmod", emit, x, y)
    magnitudes = (emit.converted(builtins.absolute(emit, each), UINT64) for each in (x, y))
    remainder = emit.cast(operators.apply(emit, ast.Mod, *magnitudes), x.dtype)
    is_negative = operators.compare(emit, ast.Lt, x, number(0, x.dtype))
    return Scalar(emit.select(is_negative, operators.negative(emit, remainder), remainder), x.dtype)


for _symbol, _function in spelling.OPERATORS.items():
    _compute: Compute = _unary if issubclass(_symbol, ast.unaryop) else _binary
    _compute = partial(_compute, _symbol)
    _in_place = getattr(operator, f"i{_function.__name__.rstrip('_')}", _function)
    intrinsic(f"operator.{_function.__name__}", _function, _in_place)(_compute)
    _ufunc(_OPERATORS[_symbol], _compute)
for _comparison, (_function, _numpy) in _COMPARISONS.items():
    intrinsic(f"operator.{_function.__name__}", _function)(partial(_compare, _comparison))
    _ufunc(_numpy, partial(_compare, _comparison))
for _name in _AS_IN_MATH:
    _ufunc(getattr(np, _name), partial(_named, f"math.{_name}"))

_OTHERS: dict[np.ufunc, Compute] = {
    np.absolute: builtins.absolute,
    np.deg2rad: partial(_named, "math.radians"),
    np.rad2deg: partial(_named, "math.degrees"),
    np.floor: partial(_rounded, ops.FLOOR),
    np.ceil: partial(_rounded, ops.CEIL),
    np.trunc: partial(_rounded, ops.FTRUNC),
    np.rint: partial(_rounded, ops.RINT),
    np.fmin: partial(reductions.extreme, reductions.LEAST),
    np.fmax: partial(reductions.extreme, reductions.GREATEST),
    np.minimum: partial(reductions.extreme_or_nan, reductions.LEAST),
    np.maximum: partial(reductions.extreme_or_nan, reductions.GREATEST),
    np.logical_and: partial(_logical, ops.AND),
    np.logical_or: partial(_logical, ops.OR),
    np.logical_xor: partial(_logical, ops.XOR),
    np.logical_not: partial(_logical, ops.NOT),
    np.bitwise_count: partial(maths.count_bits, ops.POPCOUNT),
    np.conjugate: lambda emit, x: x,
    np.square: lambda emit, x: operators.apply(emit, ast.Mult, x, x),
    np.reciprocal: lambda emit, x: operators.apply(emit, ast.Pow, x, number(-1)),
    np.sign: _sign,
    np.signbit: _signbit,
    np.fmod: _fmod,
}
for _numpy, _other in _OTHERS.items():
    _ufunc(_numpy, _other)


@intrinsic("np.round", np.round, np.around)
def _round(emit: Emitter, a: Scalar, decimals: Term = NONE) -> Term:
    if decimals == NONE:
        return _rounded(ops.RINT, emit, a)
    return emit.converted(scalar(_named("round", emit, a, decimals), "the result"), a.dtype)


@intrinsic("np.clip", np.clip)
def _clip(emit: Emitter, a: Scalar, a_min: Scalar, a_max: Scalar) -> Term:
    return _named("np.minimum", emit, _named("np.maximum", emit, a, a_min), a_max)

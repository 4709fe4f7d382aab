"""`complex` and `cmath`. The functions of `cmath` compute in float64, and round at the end."""

from __future__ import annotations

import ast
import cmath
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.frontend.python import operators, promotion
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.formulas import complexes
from lanewise.frontend.python.intrinsics import intrinsic
from lanewise.frontend.python.promotion import COMPLEX128, FLOAT32, FLOAT64
from lanewise.frontend.python.terms import (
    NONE,
    Scalar,
    Term,
    complex_of,
    is_complex,
    number,
    number_type,
)

FUNCTIONS = (
    *("exp", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
ONLY_IN_NUMPY = (
    *("log2", "square", "reciprocal", "less", "less_equal", "greater", "greater_equal"),
    *("minimum", "maximum", "fmin", "fmax"),
)
_ZERO = number(0, FLOAT32)


@intrinsic("complex", complex)
def _complex(emit: Emitter, real: Term = _ZERO, imag: Term = NONE) -> Term:
    given = [real] if imag == NONE else [real, imag]
    dtype = promotion.complex_for(*map(number_type, given))
    if isinstance(real, Scalar) and isinstance(imag, Scalar):
        return emit.as_type(complex_of(real, imag), dtype)
    if imag != NONE:
        turned = operators.binary(emit, ast.Mult, imag, complex_of(_ZERO, number(1, FLOAT32)))
        real = operators.binary(emit, ast.Add, real, turned)
    return emit.as_type(real, dtype)


def _of_one(formula: Callable[[complex], Any], emit: Emitter, z: Term) -> Term:
    result = emit.inline(formula, emit.as_type(z, COMPLEX128))
    return emit.as_type(result, promotion.complex_for(number_type(z)))


def _in_common_type(formula: Callable[..., Any], emit: Emitter, *operands: Term) -> Term:
    dtype = promotion.complex_for(*map(number_type, operands))
    result = emit.inline(formula, *(emit.as_type(operand, dtype) for operand in operands))
    return emit.as_type(result, dtype) if is_complex(result) else result


def _as_it_is(formula: Callable[[complex], Any], emit: Emitter, z: Term) -> Term:
    return emit.inline(formula, emit.as_type(z, promotion.complex_for(number_type(z))))


for _name in FUNCTIONS:
    intrinsic(f"cmath.{_name}", getattr(cmath, _name))(partial(_of_one, getattr(complexes, _name)))
for _name in ONLY_IN_NUMPY:
    intrinsic(f"np.{_name}.complex")(partial(_in_common_type, getattr(complexes, _name)))
for _name in "phase", "polar", "isnan", "isinf", "isfinite":
    intrinsic(f"cmath.{_name}", getattr(cmath, _name))(
        partial(_as_it_is, getattr(complexes, _name))
    )


@intrinsic("cmath.log", cmath.log)
def _log(emit: Emitter, z: Term, base: Term = NONE) -> Term:
    logarithms = (_of_one(complexes.log, emit, x) for x in (z, base))
    return next(logarithms) if base == NONE else operators.binary(emit, ast.Div, *logarithms)


@intrinsic("cmath.rect", cmath.rect)
def _rect(emit: Emitter, r: Scalar, phi: Scalar) -> Term:
    result = emit.inline(complexes.rect, *(emit.converted(x, FLOAT64) for x in (r, phi)))
    return emit.as_type(result, promotion.complex_for(r.dtype, phi.dtype))


intrinsic("np.angle", np.angle)(partial(_as_it_is, complexes.phase))


@intrinsic("conjugate")
def conjugate(emit: Emitter, z: Term) -> Term:
    return z if isinstance(z, Scalar) else _as_it_is(complexes.conjugate, emit, z)

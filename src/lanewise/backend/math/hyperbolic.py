"""Hyperbolic functions and their inverses, in forms that do not cancel."""

from __future__ import annotations

import math

from lanewise.backend.math.coefficients import SINH
from lanewise.backend.math.exponential import exp_parts
from lanewise.backend.math.floats import at_most, exponent_bias, odd_series, power_of_two, scale
from lanewise.backend.math.logarithm import log1p
from lanewise.ir.expression import Expr, copysign, fma, select, sqrt

_TANH_SATURATES = 20
_DWARFS_ONE = 2.0**55


def _half_exp(a: Expr) -> Expr:
    """Stays finite a little longer than exp(a) does."""
    excess, k = exp_parts(at_most(a, exponent_bias(a)))
    return scale(1 + excess, k - 1)


def sinh(x: Expr) -> Expr:
    a = abs(x)
    half = _half_exp(a)
    return copysign(select(a < 1, odd_series(a, SINH), half - 0.25 / half), x)


def cosh(x: Expr) -> Expr:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def tanh(x: Expr) -> Expr:
    excess, k = exp_parts(2 * at_most(abs(x), _TANH_SATURATES))
    power = power_of_two(k)
    expm1 = fma(power, excess, power - 1)
    return copysign(expm1 / (expm1 + 2), x)


def _log1p_or_log_of_twice(a: Expr, argument: Expr) -> Expr:
    """log1p(argument), where the argument tends to 2 a, and overflows on the way."""
    huge = a > _DWARFS_ONE
    logarithm = log1p(select(huge, a, argument))
    return select(huge, logarithm + math.log(2), logarithm)


def asinh(x: Expr) -> Expr:
    a = abs(x)
    return copysign(_log1p_or_log_of_twice(a, fma(a, a / (1 + sqrt(fma(a, a, 1))), a)), x)


def acosh(x: Expr) -> Expr:
    return select(x < 1, math.nan, _log1p_or_log_of_twice(x, (x - 1) + sqrt(fma(x, x, -1))))


def atanh(x: Expr) -> Expr:
    a = abs(x)
    return copysign(0.5 * log1p(2 * a / (1 - a)), x)

"""Exponentials, by x = k log(2) + r and a polynomial in r."""

from __future__ import annotations

import math

from lanewise.backend.math.coefficients import EXP, LN2
from lanewise.backend.math.floats import (
    Whole,
    at_least,
    at_most,
    exponent_bias,
    polynomial,
    power_of_two,
    scale,
)
from lanewise.backend.math.pair import Pair
from lanewise.ir.expression import Expr, fma, select

_LOG2_E = 1 / math.log(2)


def _clamp(x: Expr, limit: float) -> Expr:
    return at_least(at_most(x, limit), -limit)


def saturate(x: Expr) -> Expr:
    """Stops well after exp(x) leaves the range of floats, and before k leaves that of `scale`."""
    return _clamp(x, exponent_bias(x))


def _expm1_near_zero(r: Expr) -> Expr:
    return fma(r * r, polynomial(r, EXP), r)


def exp_parts(x: Expr) -> tuple[Expr, Expr]:
    """A float e and an integer k with exp(x) = (1 + e) 2^k, for x that is saturated."""
    k = Whole.nearest(x, _LOG2_E)
    high, low = LN2[x.type.bits]
    return _expm1_near_zero(fma(k.value, -low, fma(k.value, -high, x))), k.bits


def exp(x: Expr) -> Expr:
    excess, k = exp_parts(saturate(x))
    return scale(1 + excess, k)


def exp2(x: Expr) -> Expr:
    x = _clamp(x, 1.5 * exponent_bias(x))
    k = Whole.nearest(x, 1)
    return scale(1 + _expm1_near_zero((x - k.value) * math.log(2)), k.bits)


def expm1(x: Expr) -> Expr:
    # Below the one limit the result rounds to -1. At the other it overflows, but 2^(k-1) does not.
    excess, k = exp_parts(at_least(at_most(x, (exponent_bias(x) + 1.25) / _LOG2_E), -40))
    half = power_of_two(k - 1)
    # Halving would cost a denormal its last bit.
    return select(abs(x) < 2.0**-60, x, 2 * fma(half, excess, half - 0.5))


def exp_of_pair(x: Pair, factor: Pair | None = None) -> Expr:
    """exp(x), times a factor that is applied before the result can overflow or underflow."""
    bounded = saturate(x.high)
    k = Whole.nearest(bounded, _LOG2_E)
    high, low = LN2[bounded.type.bits]
    head = fma(k.value, -high, bounded)
    tail = fma(k.value, -low, select(bounded.equals(x.high), x.low, 0))
    r = head + tail
    excess = head + fma(r * r, polynomial(r, EXP), tail)
    if factor is None:
        return scale(1 + excess, k.bits)
    return scale(
        factor.high + fma(factor.high, excess, fma(factor.low, excess, factor.low)), k.bits
    )

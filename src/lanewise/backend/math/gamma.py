"""The gamma function and its logarithm, computed in float64.

Moderate arguments use 1 / gamma(x) at twice the precision. That makes factorials exact, and keeps
lgamma accurate near its zeros, where gamma is close to 1 or -1. Others use Stirling's series.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from lanewise.backend.math.coefficients import (
    LOG_SQRT_TWO_PI_OVER_E,
    PI,
    RECIPROCAL_GAMMA,
    STIRLING,
)
from lanewise.backend.math.exponential import exp_of_pair
from lanewise.backend.math.floats import flip_sign, is_whole, polynomial
from lanewise.backend.math.logarithm import log, log_as_pair, log_of_pair
from lanewise.backend.math.pair import Pair
from lanewise.backend.math.trigonometric import sin_pi
from lanewise.ir import ops
from lanewise.ir.expression import ConstantArray, Expr, branch, loop, rint, select
from lanewise.ir.types import F64, I32, I64

_STIRLING_FROM = 24
_TERMS = len(RECIPROCAL_GAMMA[64]) // 2
_SERIES = ConstantArray(-1, "reciprocal_gamma", F64, RECIPROCAL_GAMMA[64])

_Formula = Callable[[Expr], Expr]


def tgamma(x: Expr) -> Expr:
    result = _by_size(x, _moderate_tgamma, _large_tgamma)
    return select(is_whole(x) & (x < 0), math.nan, result)


def lgamma(x: Expr) -> Expr:
    result = _by_size(x, _moderate_lgamma, _large_lgamma)
    return select(is_whole(x) & (x <= 0), math.inf, result)


def _by_size(x: Expr, moderate: _Formula, large: _Formula) -> Expr:
    if x.type is not F64:
        return _by_size(x.convert(ops.FCAST, F64), moderate, large).convert(ops.FCAST, x.type)
    return branch(abs(x) < _STIRLING_FROM, lambda: [moderate(x)], lambda: [large(x)])[0]


def _one(like: Expr) -> Pair:
    return Pair(like.like(1), like.like(0))


def _reciprocal_gamma_near_one(t: Expr) -> Pair:
    """1 / gamma(1 + t). Every lane reads the same coefficient, so there is no gather."""

    def horner_step(n: Expr, high: Expr, low: Expr) -> tuple[Expr, Expr]:
        coefficient = Pair(*_SERIES.read(2 * (_TERMS - 1 - n), 2))
        return ((Pair(high, low) + coefficient) * t).words()

    zero = t.like(0)
    return _one(t).plus_smaller(Pair(*loop(_TERMS, (zero, zero), horner_step)))


def _rising_product(first: Expr, count: Expr) -> Pair:
    """first (first + 1) (first + 2) ..."""

    def multiply(_: Expr, factor: Expr, high: Expr, low: Expr) -> tuple[Expr, ...]:
        return factor + 1, *(Pair(high, low) * factor).words()

    passes = count.convert(ops.FTOSI, I32).convert(ops.ZEXT, I64)
    return Pair(*loop(passes, (first, *_one(first).words()), multiply)[1:])


def _reciprocal_gamma(x: Expr) -> Pair:
    """Steps from x to within 1/2 of one by gamma(x + 1) = x gamma(x). Each factor is exact."""
    n = rint(x)
    t, above = x - n, n > 0
    near_one = _reciprocal_gamma_near_one(t)
    steps = _rising_product(select(above, t + 1, x), abs(n - 1))
    return Pair.select(above, near_one / steps, near_one * steps)


def _moderate_tgamma(x: Expr) -> Expr:
    return (_one(x) / _reciprocal_gamma(x)).rounded()


def _moderate_lgamma(x: Expr) -> Expr:
    high, low = _reciprocal_gamma(x).normalized().words()
    return 0 - log_of_pair(Pair(abs(high), flip_sign(low, high.bits())))  # Not -0 at 1 and 2.


def _stirling(a: Expr) -> Pair:
    """lgamma(a), arranged to overflow no sooner than it must."""
    inverse = 1 / a
    series = inverse * polynomial(inverse * inverse, STIRLING)
    leading = (log_as_pair(a) + -1) * (a - 0.5)
    return leading.plus_smaller(Pair.constant(LOG_SQRT_TWO_PI_OVER_E, a) + series)


def _reflection(x: Expr) -> Pair:
    """gamma(x) gamma(-x)"""
    return Pair.constant(PI, x) / Pair.product(-x, sin_pi(x))


def _large_tgamma(x: Expr) -> Expr:
    negative, logarithm = x < 0, _stirling(abs(x))
    factor = Pair.select(negative, _reflection(x), _one(x))
    return exp_of_pair(Pair.select(negative, -logarithm, logarithm), factor)


def _large_lgamma(x: Expr) -> Expr:
    logarithm = _stirling(abs(x))

    def reflected() -> list[Expr]:
        return [(log(abs(_reflection(x).high)) - logarithm.high) - logarithm.low]

    return branch(x < 0, reflected, lambda: [logarithm.rounded()])[0]

"""Logarithms, by x = m 2^k and the series of log(m) = 2 atanh(s), where s = (m - 1) / (m + 1)."""

from __future__ import annotations

import math

from lanewise.backend.math.coefficients import (
    LN2,
    LOG,
    LOG2_E,
    LOG10_2,
    LOG10_E,
    LOG_TAIL,
    TWO_THIRDS,
)
from lanewise.backend.math.floats import polynomial, split
from lanewise.backend.math.pair import Pair
from lanewise.ir.expression import Expr, fma, select


def _log_parts(x: Expr) -> tuple[Expr, Expr]:
    """log(m) and k"""
    m, k = split(x)
    f = m - 1
    s = f / (m + 1)
    square = s * s
    # Since 2 s = f - s f, the leading term is exact and the error of s touches only the rest.
    return fma(s, fma(square, polynomial(square, LOG), -f), f), k


def _with_special_cases(x: Expr, result: Expr) -> Expr:
    outside = select(x.equals(0), -math.inf, x.like(math.nan))
    return select(x > 0, select(x < math.inf, result, x), outside)


def _natural(log_m: Expr, k: Expr) -> Expr:
    high, low = LN2[k.type.bits]
    return fma(k, high, fma(k, low, log_m))


def log(x: Expr) -> Expr:
    return _with_special_cases(x, _natural(*_log_parts(x)))


def log2(x: Expr) -> Expr:
    log_m, k = _log_parts(x)
    return _with_special_cases(x, fma(log_m, LOG2_E[x.type.bits][0], k))


def log10(x: Expr) -> Expr:
    log_m, k = _log_parts(x)
    two, e = Pair.constant(LOG10_2, x), Pair.constant(LOG10_E, x)
    # The low words make powers of ten come out whole.
    correction = fma(k, two.low, log_m * e.low)
    return _with_special_cases(x, fma(k, two.high, fma(log_m, e.high, correction)))


def log_of_pair(x: Pair) -> Expr:
    log_m, k = _log_parts(x.high)
    return _with_special_cases(x.high, _natural(log_m + x.low / x.high, k))


def log1p(x: Expr) -> Expr:
    # The sum is out of order above one, but then what it loses is too small to matter.
    return select(x.equals(0), x, log_of_pair(Pair.ordered_sum(1, x)))


def log_as_pair(x: Expr) -> Pair:
    """log(x) with the ten or so extra bits that an exponential of a multiple of it needs."""
    m, k = split(x)
    f = m - 1
    quotient = f / (m + 1)
    residual = fma(-quotient, f, fma(quotient, -2, f))
    s = Pair(quotient, residual * fma(quotient, -0.5, 0.5))  # 1 / (m + 1) = (1 - s) / 2
    square = s * s
    lead = Pair.constant(TWO_THIRDS, x)
    tail = fma(square.high, polynomial(square.high, LOG_TAIL), lead.low)
    series = square * s * Pair.ordered_sum(lead.high, tail)
    log_m = Pair(2 * s.high, 2 * s.low).plus_smaller(series)
    total = (Pair.constant(LN2, x) * k).plus_smaller(log_m)
    return Pair(_with_special_cases(x, total.high), total.low)

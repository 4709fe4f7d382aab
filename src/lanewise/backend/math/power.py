"""Powers and roots."""

from __future__ import annotations

import math

from lanewise.backend.math.exponential import exp2, exp_of_pair
from lanewise.backend.math.floats import exponent_bias, is_finite, is_whole
from lanewise.backend.math.logarithm import log2, log_as_pair
from lanewise.ir.expression import Expr, copysign, fma, select, sqrt


def pow(x: Expr, y: Expr) -> Expr:
    base = abs(x)
    # The special cases fall out of exp and log, except where their product would be 0 * inf.
    magnitude = select(base.equals(1) | y.equals(0), 1, exp_of_pair(log_as_pair(base) * y))
    of_whole = select(is_whole(0.5 * y), magnitude, copysign(magnitude, x))
    of_fraction = select((x < 0) & is_finite(x), math.nan, magnitude)
    return select(is_whole(y), of_whole, of_fraction)


def cbrt(x: Expr) -> Expr:
    a = abs(x)
    guess = exp2(log2(a) * (1 / 3))
    root = fma(a / (guess * guess) - guess, 1 / 3, guess)  # One step of Newton's method.
    return select((a > 0) & is_finite(a), copysign(root, x), x)


def hypot(x: Expr, y: Expr) -> Expr:
    a, b = abs(x), abs(y)
    # Scale by a power of two wherever the larger square could leave the normal range.
    limit, step = 2.0 ** (exponent_bias(x) * 2 // 5), 2.0 ** (exponent_bias(x) * 3 // 4)
    size = a + b
    huge, tiny = size > limit, size < 1 / limit
    factor = select(huge, 1 / step, select(tiny, step, x.like(1)))
    inverse = select(huge, step, select(tiny, 1 / step, x.like(1)))
    u, v = a * factor, b * factor
    return select(
        a.equals(math.inf) | b.equals(math.inf), math.inf, sqrt(fma(u, u, v * v)) * inverse
    )

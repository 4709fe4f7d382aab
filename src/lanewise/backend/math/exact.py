"""The functions whose results need no rounding."""

from __future__ import annotations

import math

from lanewise.backend.math.floats import (
    at_least,
    flip_sign,
    fraction_bits,
    fraction_mask,
    is_finite,
    split,
)
from lanewise.ir import ops
from lanewise.ir.expression import Expr, apply, break_if, copysign, fma, loop, select


def _modulo(a: Expr, b: Expr) -> Expr:
    """Long division of magnitudes, with a digit almost as wide as the significand."""
    significand, _ = split(b)
    digit_below = significand * 2.0 ** (2 - fraction_bits(a))

    def divide_once(_: Expr, rest: Expr) -> list[Expr]:
        break_if(~(rest >= b), rest)
        # This is b times a power of two, large enough that a float holds the whole quotient.
        divisor = at_least(digit_below * (rest.bits() & ~fraction_mask(a)).as_float(), b)
        rest = fma(-apply(ops.FTRUNC, rest / divisor), divisor, rest)
        return [select(rest < 0, rest + divisor, rest)]  # The quotient may have rounded up.

    return loop(ops.FOREVER, [select(is_finite(a) & (b > 0), a, math.nan)], divide_once)[0]


def fmod(x: Expr, y: Expr) -> Expr:
    return copysign(_modulo(abs(x), abs(y)), x)


def remainder(x: Expr, y: Expr) -> Expr:
    b = abs(y)
    # Taking off an even multiple leaves a quotient that rounds to 0, 1 or 2, and ties to 0 or 2.
    rest = _modulo(abs(x), 2 * b)
    once = rest - b
    nearest = select(2 * rest > b, select(2 * once >= b, once - b, once), rest)
    return flip_sign(nearest, x.bits())


def nextafter(x: Expr, y: Expr) -> Expr:
    bits, upward = x.bits(), x < y
    neighbour = select(upward ^ (x < 0), bits + 1, bits - 1).as_float()
    moved = select(x.equals(0), copysign(bits.like(1).as_float(), y), neighbour)
    return select(upward | (x > y), moved, select(x.equals(y), y, math.nan))

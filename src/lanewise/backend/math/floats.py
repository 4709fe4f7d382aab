"""Building blocks that know how a float is laid out."""

from __future__ import annotations

import math
from typing import NamedTuple

from lanewise.backend.math.coefficients import Table
from lanewise.ir.expression import Expr, Operand, fma, rint, select


def fraction_bits(x: Expr) -> int:
    return 23 if x.type.bits == 32 else 52


def exponent_bias(x: Expr) -> int:
    return 127 if x.type.bits == 32 else 1023


def fraction_mask(x: Expr) -> int:
    return (1 << fraction_bits(x)) - 1


def is_finite(x: Expr) -> Expr:
    return abs(x) < math.inf


def is_whole(x: Expr) -> Expr:
    """True of the infinities too."""
    return rint(x).equals(x)


def at_most(x: Expr, limit: Operand) -> Expr:
    """Unlike `fmin`, this keeps a NaN, and is one x86 instruction."""
    return select(x > limit, limit, x)


def at_least(x: Expr, limit: Operand) -> Expr:
    return select(x < limit, limit, x)


def flip_sign(x: Expr, bits: Expr) -> Expr:
    """Negates `x` where the top one of `bits` is set."""
    return (x.bits() ^ (bits & bits.type.lowest)).as_float()


def polynomial(x: Expr, table: Table) -> Expr:
    """By Horner's rule. A warp is several vectors, whose chains hide each other's latency."""
    *lower, highest = table[x.type.bits]
    total = x.like(highest)
    for coefficient in reversed(lower):
        total = fma(total, x, coefficient)
    return total


def odd_series(x: Expr, table: Table) -> Expr:
    """x + x^3 P(x^2)"""
    square = x * x
    return fma(x * square, polynomial(square, table), x)


class Whole(NamedTuple):
    """A small whole number in two forms, had without the slow conversions."""

    value: Expr
    bits: Expr
    """An integer whose lower half is the number in two's complement. The rest is junk."""

    @classmethod
    def nearest(cls, x: Expr, factor: float) -> Whole:
        """Rounds `x * factor`, by adding a number whose ulp is one."""
        magic = 1.5 * 2 ** fraction_bits(x)
        shifted = fma(x, factor, magic)
        return cls(shifted - magic, shifted.bits())


def power_of_two(exponent: Expr) -> Expr:
    """The result must be a normal number. Reads only the low bits of the integer `exponent`."""
    return ((exponent + exponent_bias(exponent)) << fraction_bits(exponent)).as_float()


def scale(x: Expr, exponent: Expr) -> Expr:
    """x 2^exponent, in two steps so that it overflows and underflows as it should."""
    half = exponent >> 1
    return x * power_of_two(half) * power_of_two(exponent - half)


def split(x: Expr) -> tuple[Expr, Expr]:
    """Floats m and k with x = m 2^k and m within a factor sqrt(2) of one, for positive finite x."""
    width, bias = fraction_bits(x), exponent_bias(x)
    denormal = x < 2.0 ** (1 - bias)
    normal = select(denormal, x * 2.0**width, x)
    least = x.like(math.sqrt(0.5)).bits()
    # The exponent field of this sum steps at sqrt(2) instead of at 2.
    moved = normal.bits() + (x.like(1).bits() - least)
    significand = ((moved & fraction_mask(x)) + least).as_float()
    magic = x.like(2.0**width)
    exponent = ((moved >> width) | magic.bits()).as_float()
    return significand, exponent - select(denormal, magic + (bias + width), magic + bias)

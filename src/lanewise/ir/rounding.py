"""Directed rounding, built from operations that round to nearest.

Each operation gives its nearest result and the side of it on which the exact one lies. Any other
rounding is then at most one step away.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.expression import Expr, copysign, fma, select, sqrt
from lanewise.ir.types import F32, F64

DIRECTIONS = ("rz", "rm", "rp")
TO_ODD = "odd"
"""An inexact result gets an odd last bit. Rounding that again, to a format at least two bits
shorter, is the same as rounding once."""


class Side(NamedTuple):
    """Where the exact result is. Neither holds if the nearest one is exact, or NaN."""

    above: Expr
    below: Expr

    @classmethod
    def of(cls, error: Expr) -> Side:
        return cls(error > 0, error < 0)

    def stepped(self, nearest: Expr, mode: str) -> Expr:
        """Takes and gives the bits of a float of any format."""
        negative = nearest < 0
        if mode == "rp":
            return select(self.above, select(negative, nearest - 1, nearest + 1), nearest)
        if mode == "rm":
            return select(self.below, select(negative, nearest + 1, nearest - 1), nearest)
        inward = select(select(negative, self.above, self.below), nearest - 1, nearest)
        return inward if mode == "rz" else select(self.above | self.below, inward | 1, inward)


class Nearest(NamedTuple):
    value: Expr
    side: Side

    def rounded(self, mode: str) -> Expr:
        return self.value if mode == "rn" else self.side.stepped(self.value.bits(), mode).as_float()


def _sum_and_error(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """The error is exact. If the sum overflows, it is the opposite infinity."""
    total, swap = a + b, abs(a) < abs(b)
    return total, select(swap, a, b) - (total - select(swap, b, a))


def _product_against(a: Expr, b: Expr, c: Expr) -> Side:
    """A difference that underflows keeps its sign, and one that is exactly zero is +0."""

    def is_negative(x: Expr) -> Expr:
        return (x.bits() < 0) & x.equals(x)

    return Side(is_negative(fma(-a, b, c)), is_negative(fma(a, b, -c)))


def add(a: Expr, b: Expr) -> Nearest:
    total, error = _sum_and_error(a, b)
    return Nearest(total, Side.of(error))


def multiply(a: Expr, b: Expr) -> Nearest:
    product = a * b
    return Nearest(product, _product_against(a, b, product))


def divide(a: Expr, b: Expr) -> Nearest:
    quotient = a / b
    too_large, too_small = _product_against(quotient, abs(b), a * copysign(1.0, b))
    return Nearest(quotient, Side(too_small, too_large))


def square_root(x: Expr) -> Nearest:
    root = sqrt(x)
    too_large, too_small = _product_against(root, abs(root), x)
    return Nearest(root, Side(too_small, too_large))


def multiply_add(a: Expr, b: Expr, c: Expr) -> Nearest:
    result = fma(a, b, c)
    if a.type is F64:
        return Nearest(result, _side_of_double_fma(a, b, c, result))
    a, b, c, wide_result = (x.convert(ops.FCAST, F64) for x in (a, b, c, result))
    total, error = _sum_and_error(a * b, c)
    return Nearest(result, Side.of((total - wide_result) + error))


def _side_of_double_fma(a: Expr, b: Expr, c: Expr, result: Expr) -> Side:
    """Compares the product with `result - c`, which is `gap + rest` exactly."""
    has_overflowed = abs(result).equals(math.inf)
    for operand in a, b, c:
        has_overflowed &= abs(operand) < math.inf
    shrink = select(abs(result - c) < math.inf, a.like(1), 0.25)
    gap, rest = _sum_and_error(result * shrink, -c * shrink)
    a *= shrink
    # Against a gap of +0, a product of -0 would pass for one that underflowed.
    has_product = ~(a.equals(0) | b.equals(0))
    if_no_rest = Side(*(x & has_product for x in _product_against(a, b, gap)))
    no_rest = rest.equals(0)

    # With a rest, nothing has cancelled: the product is next to the gap, and both can be scaled
    # clear of underflow.
    grow = select(abs(gap) < 2.0**-900, a.like(2.0**200), 1.0)
    a, gap, rest = a * grow, gap * grow, rest * grow
    product, excess = a * b, fma(a, b, -gap)
    _, excess_error = _sum_and_error(product - gap, fma(a, b, -product))
    error = select(excess.equals(rest), excess_error, excess - rest)
    otherwise = Side.of(select(has_overflowed, -result, error))
    return Side(*(select(no_rest, x, y) for x, y in zip(if_no_rest, otherwise, strict=True)))


def to_single(x: Expr) -> Nearest:
    narrow = x.convert(ops.FCAST, F32)
    return Nearest(narrow, Side.of(x - narrow.convert(ops.FCAST, F64)))


def integer_to_double(x: Expr, signed: bool, mode: str) -> Expr:
    convert = ops.SITOF if signed else ops.UITOF
    if x.type.bits < 64:
        return x.convert(convert, F64)
    upper, lower = x & -(2**32), x & 2**32 - 1
    return add(upper.convert(convert, F64), lower.convert(ops.SITOF, F64)).rounded(mode)

"""Takes whole quarter turns off an angle, accurately however large it is."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

from lanewise.backend.math.coefficients import HALF_PI, TWO_OVER_PI
from lanewise.backend.math.floats import Whole, exponent_bias, fraction_bits, fraction_mask
from lanewise.backend.math.pair import Pair
from lanewise.ir import ops
from lanewise.ir.expression import ConstantArray, Expr, apply, branch, fma
from lanewise.ir.types import Type

_HUGE = {32: 2.0**17, 64: 2.0**45}
"""Up to here, three words of pi / 2 leave every remainder accurate."""


class Angle(NamedTuple):
    quarters: Expr
    """An integer, of which only the low two bits mean anything."""
    rest: Pair
    """In radians, and at most a little over pi / 4 either way."""


def reduce(a: Expr) -> Angle:
    """`a` must not be negative."""
    usual = _cody_waite(a)
    quarters, high, low = branch(
        a > _HUGE[a.type.bits], lambda: _flatten(_payne_hanek(a)), lambda: _flatten(usual)
    )
    return Angle(quarters, Pair(high, low))


def _flatten(angle: Angle) -> tuple[Expr, ...]:
    return angle.quarters, *angle.rest.words()


def _cody_waite(a: Expr) -> Angle:
    k = Whole.nearest(a, 2 / math.pi)
    first, second, third = HALF_PI[a.type.bits]
    exact = fma(k.value, -first, a)
    return Angle(k.bits, Pair(fma(k.value, -second, exact), k.value * -third))


def _payne_hanek(a: Expr) -> Angle:
    """Multiplies by 2 / pi in fixed point, with two bits before the point and two words in all."""
    bits, width, precision = a.bits(), a.type.bits, fraction_bits(a)
    significand = (bits & fraction_mask(a)) | (1 << precision)
    exponent = (bits >> precision) - (exponent_bias(a) + precision)
    # The earlier bits of 2 / pi add only whole turns.
    first, second, third = _window_of_two_over_pi(exponent - 2)
    middle = significand * second
    low = middle + _multiply_high(significand, third)
    carry = apply(ops.ULT, low, middle).convert(ops.ZEXT, bits.type)
    high = significand * first + _multiply_high(significand, second) + carry

    quarters = (high + (1 << width - 3)) >> width - 2
    rest = (_signed_fraction(high, low, a) * Pair.constant(HALF_PI, a)).normalized()
    nan_if_infinite = a - a
    return Angle(quarters, Pair(rest.high + nan_if_infinite, rest.low))


@cache
def _two_over_pi(word: Type) -> ConstantArray:
    """Starts one word before the point."""
    digits = bytes(word.size) + TWO_OVER_PI
    words = [
        int.from_bytes(digits[start : start + word.size], "big", signed=True)
        for start in range(0, len(digits), word.size)
    ]
    return ConstantArray(-word.bits, "two_over_pi", word, words)


def _window_of_two_over_pi(skipped: Expr) -> list[Expr]:
    """The three words that follow that many bits after the point."""
    width = skipped.type.bits
    position = apply(ops.MAX, skipped + width, 0)  # In bounds even in a lane with a small angle.
    words = _two_over_pi(skipped.type).read(position >> width.bit_length() - 1, 4)
    left = position & width - 1
    right = width - left
    return [(words[n] << left) | (words[n + 1] >> right) for n in range(3)]


def _multiply_high(significand: Expr, word: Expr) -> Expr:
    """The upper word of the product. The significand's spare bits keep the sums from wrapping."""
    half = word.type.bits // 2
    mask = (1 << half) - 1
    x_high = significand >> half
    x_low = significand & mask
    y_high = word >> half
    y_low = word & mask
    cross = x_low * y_high
    middle = x_high * y_low + (x_low * y_low >> half) + (cross & mask)
    return x_high * y_high + (cross >> half) + (middle >> half)


def _signed_fraction(high: Expr, low: Expr, like: Expr) -> Pair:
    """The bits after the point, from -1/2 to 1/2, by way of three pieces that convert exactly."""
    width, piece = like.type.bits, fraction_bits(like)
    in_high = width - 2 - piece
    last = width - (piece - in_high)
    pieces = (
        (apply(ops.ASHR, high << 2, width - piece), piece),
        (((high & (1 << in_high) - 1) << width - last) | (low >> last), 2 * piece),
        (low & (1 << last) - 1, 2 * piece + last),
    )
    top, middle, bottom = (n.convert(ops.SITOF, like.type) * 2.0**-end for n, end in pieces)
    upper = Pair.ordered_sum(top, middle)
    return Pair(upper.high, upper.low + bottom)

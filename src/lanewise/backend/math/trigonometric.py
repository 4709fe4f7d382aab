"""Sine, cosine and tangent."""

from __future__ import annotations

from lanewise.backend.math.coefficients import COS, PI, SIN
from lanewise.backend.math.floats import Whole, flip_sign, polynomial
from lanewise.backend.math.pair import Pair
from lanewise.backend.math.reduction import Angle, reduce
from lanewise.ir.expression import Expr, fma, rint, select


def _sine_and_cosine(r: Pair) -> tuple[Expr, Expr]:
    square = r.high * r.high
    sine = r.high + fma(r.high * square, polynomial(square, SIN), r.low)
    return sine, fma(square, polynomial(square, COS), 1)


def _is_even(n: Expr) -> Expr:
    return (n & 1).equals(0)


def _sine(angle: Angle) -> Expr:
    value = select(_is_even(angle.quarters), *_sine_and_cosine(angle.rest))
    return flip_sign(value, angle.quarters << value.type.bits - 2)


def sin(x: Expr) -> Expr:
    return flip_sign(_sine(reduce(abs(x))), x.bits())


def cos(x: Expr) -> Expr:
    quarters, rest = reduce(abs(x))
    return _sine(Angle(quarters + 1, rest))


def tan(x: Expr) -> Expr:
    quarters, rest = reduce(abs(x))
    sine, cosine = _sine_and_cosine(rest)
    even = _is_even(quarters)
    return flip_sign(select(even, sine, -cosine) / select(even, cosine, sine), x.bits())


def sin_pi(x: Expr) -> Expr:
    """sin(pi x), whose argument reduces exactly."""
    within_turn = fma(rint(0.5 * x), -2, x)
    quarters = Whole.nearest(within_turn, 2)
    return _sine(
        Angle(quarters.bits, Pair.constant(PI, x) * fma(quarters.value, -0.5, within_turn))
    )

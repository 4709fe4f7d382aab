"""Inverse trigonometric functions, each as the angle of a point."""

from __future__ import annotations

import math

from lanewise.backend.math.coefficients import ATAN, HALF_PI
from lanewise.backend.math.floats import odd_series
from lanewise.ir.expression import Expr, copysign, fma, select, sqrt


def _first_quadrant(y: Expr, x: Expr) -> Expr:
    steep = y > x
    angle = odd_series(select(steep, x, y) / select(steep, y, x), ATAN)
    high, low, _ = HALF_PI[angle.type.bits]
    return select(steep, high - (angle - low), angle)


def _mirror_if(left: Expr, angle: Expr) -> Expr:
    # With the low word of pi, a right angle would not be its own mirror image.
    return select(left, math.pi - angle, angle)


def _other_leg(x: Expr) -> Expr:
    return sqrt(fma(-x, x, 1))


def atan(x: Expr) -> Expr:
    return copysign(_first_quadrant(abs(x), x.like(1)), x)


def asin(x: Expr) -> Expr:
    return copysign(_first_quadrant(abs(x), _other_leg(x)), x)


def acos(x: Expr) -> Expr:
    return _mirror_if(x < 0, _first_quadrant(_other_leg(x), abs(x)))


def atan2(y: Expr, x: Expr) -> Expr:
    rise, run = abs(y), abs(x)
    # Two zeros and two infinities have no quotient.
    diagonal = select(rise.equals(0), rise, math.pi / 4)
    angle = select(rise.equals(run), diagonal, _first_quadrant(rise, run))
    return copysign(_mirror_if(x.bits() < 0, angle), y)

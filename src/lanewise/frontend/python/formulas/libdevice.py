"""The functions of NVIDIA's libdevice that `math` lacks, by libdevice's names."""

from __future__ import annotations

import math


def rsqrt(x: float) -> float:
    return 1 / math.sqrt(x)


def rcbrt(x: float) -> float:
    return 1 / math.cbrt(x)


def exp10(x: float) -> float:
    return math.pow(10, x)


def sincos(x: float) -> tuple[float, float]:
    return math.sin(x), math.cos(x)


def sinpi(x: float) -> float:
    """Folds the argument exactly into a quarter turn, so that whole numbers give zero."""
    turn = math.remainder(x, 2)
    return math.sin(math.pi * (math.copysign(1, turn) - turn if abs(turn) > 0.5 else turn))


def cospi(x: float) -> float:
    return math.sin(math.pi * (0.5 - abs(math.remainder(x, 2))))


def sincospi(x: float) -> tuple[float, float]:
    return sinpi(x), cospi(x)


def normcdf(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


def fdim(x: float, y: float) -> float:
    return 0.0 if x <= y else x - y


def fdivide(x: float, y: float) -> float:
    return x / y


def saturate(x: float) -> float:
    return min(max(x, 0.0), 1.0)


def round(x: float) -> float:
    """Halves go away from zero."""
    whole = math.trunc(x)
    return whole + math.copysign(1, x) if abs(x - whole) >= 0.5 else whole


def sad(x: int, y: int, z: int) -> int:
    return abs(x - y) + z


def hadd(x: int, y: int) -> int:
    return x + y >> 1


def rhadd(x: int, y: int) -> int:
    return x + y + 1 >> 1


def mulhi(x: int, y: int) -> int:
    return x * y >> 32

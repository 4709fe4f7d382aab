"""Seeded arguments for each function: the whole range, and the places where it is hard."""

import math
from functools import cache

import numpy as np
from mpmath import mp

from lanewise.ir.ops import MATH_FUNCTIONS


def special_values(dtype):
    info = np.finfo(dtype)
    small = [0, info.smallest_subnormal, 3 * info.smallest_subnormal, info.tiny, info.eps]
    middling = [0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5, 2, 3, 24, 25]
    large = [2.0**info.nmant - 0.5, 2.0**info.nmant + 1, info.max / 2, info.max, np.inf, np.nan]
    magnitudes = np.array(small + middling + large, dtype)
    return np.concatenate([magnitudes, -magnitudes])


def random_arguments(name, dtype, count):
    """One array of `count` numbers for each operand."""
    random = np.random.default_rng(list(name.encode()))
    arguments = [_mixture(random, dtype, count) for _ in range(MATH_FUNCTIONS[name])]
    if name == "pow":
        # Random powers mostly overflow or vanish, so aim half of them inside the range.
        (x, y), info = (argument[::2] for argument in arguments), np.finfo(dtype)
        x[:] = abs(x)
        with np.errstate(all="ignore"):
            y[:] = random.uniform(info.minexp - info.nmant, info.maxexp, len(x)) / np.log2(x)
    return arguments


def _mixture(random, dtype, count):
    info, each = np.finfo(dtype), -(-count // 8)

    def scattered(lowest, highest):
        return random.choice([-1, 1], each) * 2 ** random.uniform(lowest, highest, each)

    kinds = [
        scattered(info.minexp - info.nmant, info.maxexp - 0.001),
        scattered(-60, 60),
        random.integers(-30, 30, each) + scattered(-info.nmant, 0),
        *(random.uniform(-limit, limit, each) for limit in (1, 3, 30, 200, 1100)),
    ]
    return random.permutation(np.concatenate(kinds).astype(dtype))[:count]


def hard_arguments(name, dtype, radius):
    """The floats within `radius` steps of each hard place of a function of one operand."""
    centres = np.array(_hard_places(name, np.finfo(dtype)), dtype)
    bits = centres.view(f"i{centres.itemsize}")
    return (bits[:, None] + np.arange(-radius, radius + 1, dtype=bits.dtype)).view(dtype).ravel()


def _hard_places(name, info):
    overflow, denormal = math.log(info.max), math.log(info.tiny)
    match name:
        case "exp" | "expm1":
            return [overflow, denormal, math.log(info.smallest_subnormal), math.log(2) / 2]
        case "exp2":
            return [info.maxexp, info.minexp, info.minexp - info.nmant]
        case "sinh" | "cosh":
            return [1, overflow, overflow + math.log(2)]
        case "sin" | "cos" | "tan":
            return [math.pi / 4, 2.0**17, 2.0**45, *_nearest_to_quarter_turns(info.dtype)]
        case "tgamma":
            return [-184.5, -171.5, -24, -1, 24, {32: 35.0401, 64: 171.6243769563027}[info.bits]]
        case "lgamma":
            return [-24, 24, 1, 2, *_negative_zeros_of_lgamma()]
    return [-1, 1, math.sqrt(2), info.tiny]


@cache
def _nearest_to_quarter_turns(dtype):
    """For each exponent, the float closest to a multiple of pi / 2, by continued fractions."""
    info, angles = np.finfo(dtype), []
    with mp.workprec(info.maxexp + 256):
        for exponent in range(-info.nmant, info.maxexp - info.nmant):
            rest, best, following = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
            while following < 2 ** (info.nmant + 1):
                term = int(1 / rest)
                rest, best, following = 1 / rest - term, following, term * following + best
            angles.append(math.ldexp(best, exponent))
    return angles


@cache
def _negative_zeros_of_lgamma():
    """There are two between each pair of poles. Further out, they merge with the poles."""
    zeros = []
    for n in range(2, 19):
        for pole in (-n, -n - 1):
            positive, negative = float(pole), -n - 0.6
            while (middle := (positive + negative) / 2) not in (positive, negative):
                if abs(mp.gamma(middle)) > 1:
                    positive = middle
                else:
                    negative = middle
            zeros.append(negative)
    return zeros

"""Derives the math library's constants and polynomials, and writes `coefficients.py`.

Run `python tools/fit_polynomials.py`. Each polynomial has the lowest degree whose minimax fit, by
the Remez exchange, moves the function that uses it by under a quarter of an ulp.
"""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp

Real = Any
Function = Callable[[Real], Real]

OUTPUT = Path(__file__).parent.parent / "src/lanewise/backend/math/coefficients.py"
PRECISION = {32: 24, 64: 53}
GRID_POINTS = 300
EXCHANGES = 30
TWO_OVER_PI_BITS = 1216
"""The largest float64 exponent and the reduction's window after it, in whole words."""

mp.prec = 256


class Fit(NamedTuple):
    meaning: str
    function: Function
    low: Real
    high: Real
    weight: Function
    """The relative error in the final result that a unit error in the polynomial causes."""


def minimax(fit: Fit, tolerance: Real) -> list[Real]:
    """The shortest polynomial within the tolerance, constant term first."""
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    # Chebyshev nodes miss zero and both ends, where the functions divide zero by zero.
    grid = [middle - radius * mp.cospi(mp.mpf(n + 0.5) / GRID_POINTS) for n in range(GRID_POINTS)]
    samples = [(x, fit.function(x), abs(fit.weight(x))) for x in grid]
    for terms in range(2, 40):
        reference = [(2 * n + 1) * GRID_POINTS // (2 * terms + 2) for n in range(terms + 1)]
        for _ in range(EXCHANGES):
            *polynomial, level = equioscillating([samples[n] for n in reference])
            if abs(level) > tolerance:  # No polynomial of this degree does better than the level.
                break
            errors = [(y - horner(polynomial, x)) * weight for x, y, weight in samples]
            if max(map(abs, errors)) < min(tolerance, 1.05 * abs(level)):
                return polynomial
            reference = alternating_peaks(errors, terms + 1)
    raise ArithmeticError(f"no polynomial fits {fit.meaning}")


def horner(polynomial: Sequence[Real], x: Real) -> Real:
    total = 0
    for coefficient in reversed(polynomial):
        total = total * x + coefficient
    return total


def equioscillating(samples: Sequence[tuple[Real, Real, Real]]) -> list[Real]:
    """The polynomial whose weighted error alternates at one level, followed by that level."""
    rows = [
        [*(x**power for power in range(len(samples) - 1)), (-1) ** n / weight]
        for n, (x, _, weight) in enumerate(samples)
    ]
    return list(mp.lu_solve(rows, [y for _, y, _ in samples]))


def alternating_peaks(errors: Sequence[Real], count: int) -> list[int]:
    runs = itertools.groupby(range(len(errors)), lambda n: errors[n] > 0)
    peaks = [max(run, key=lambda n: abs(errors[n])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def odd_series(name: str, function: Function, limit: Real) -> Fit:
    return Fit(
        f"{name}(x) = x + x^3 P(x^2)",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        0,
        limit**2,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def log_series(z: Real) -> Real:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def erfc_series(u: Real) -> Real:
    t = u + 0.5
    x = 4 * t / (1 - t)
    return ((1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1) / t


def stirling_series(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def fits(bits: int) -> dict[str, Fit]:
    # A reduced argument overshoots a little, since its multiple comes from a rounded constant.
    half_ln2, quarter_pi = 1.001 * mp.ln2 / 2, 1.02 * mp.pi / 4
    largest_square = 1.001 * (3 - 2 * mp.sqrt(2)) ** 2
    erf_saturates, erfc_vanishes, exp_overflows = {32: (4, 11, 104), 64: (6, 28, 746)}[bits]
    return {
        "EXP": Fit(
            "exp(x) = 1 + x + x^2 P(x)",
            lambda x: (mp.expm1(x) - x) / x**2,
            -half_ln2,
            half_ln2,
            lambda x: x**2 / mp.expm1(x),
        ),
        "LOG": Fit(
            "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)",
            log_series,
            0,
            largest_square,
            lambda z: z / 2,
        ),
        "LOG_TAIL": Fit(
            "log((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2), to the accuracy that pow needs",
            lambda z: (log_series(z) - mp.mpf(2) / 3) / z,
            0,
            largest_square,
            lambda z: exp_overflows * z**2 / 2,
        ),
        "SIN": odd_series("sin", mp.sin, quarter_pi),
        "COS": Fit(
            "cos(x) = 1 + x^2 P(x^2)",
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            0,
            quarter_pi**2,
            lambda z: z / mp.cos(mp.sqrt(z)),
        ),
        "ATAN": odd_series("atan", mp.atan, 1),
        "SINH": odd_series("sinh", mp.sinh, 1),
        "ERF": Fit(
            "erf(x) = x + x P(x^2)",
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            0,
            1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        ),
        "ERF_TAIL": Fit(
            "erf(x) = 1 - exp(P(x - 1))",
            lambda t: mp.log(mp.erfc(t + 1)),
            0,
            erf_saturates - 1,
            lambda t: mp.erfc(t + 1) / mp.erf(t + 1),
        ),
        "ERFC": Fit(
            "erfc(x) = exp(-x^2) (1 + t P(t - 1/2)) / (1 + 2 x), where t = x / (x + 4)",
            erfc_series,
            -0.5,
            erfc_vanishes / (erfc_vanishes + 4) - 0.5,
            lambda u: u + 0.5,
        ),
    }


STIRLING = Fit(
    "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, from 24 up",
    stirling_series,
    0,
    mp.mpf(24) ** -2,
    mp.sqrt,
)
RECIPROCAL_GAMMA = Fit(
    "1 / gamma(1 + t) = 1 + t P(t), to twice the precision: a high and a low word for each term",
    lambda t: (mp.rgamma(1 + t) - 1) / t,
    -0.5,
    0.5,
    lambda t: 1,
)
CONSTANTS = {
    "LN2": (mp.ln2, 2),
    "LOG2_E": (1 / mp.ln2, 2),
    "LOG10_2": (mp.log10(2), 2),
    "LOG10_E": (1 / mp.ln10, 2),
    "TWO_THIRDS": (mp.mpf(2) / 3, 2),
    "PI": (mp.pi, 2),
    "HALF_PI": (mp.pi / 2, 3),
    "LOG_SQRT_TWO_PI_OVER_E": (mp.log(2 * mp.pi / mp.e) / 2, 2),
}


def quarter_ulp(precision: int) -> Real:
    return mp.ldexp(1, -precision - 2)


def words(number: Real, bits: int, count: int = 1) -> Iterator[str]:
    """Literals of that many floats, largest first, whose sum is nearest to the number."""
    for _ in range(count):
        word = mp.fadd(number, 0, prec=PRECISION[bits])
        number -= word
        yield str(np.dtype(f"float{bits}").type(float(word)))


def fitted(fit: Fit, bits: int, count: int = 1) -> list[str]:
    polynomial = minimax(fit, quarter_ulp(count * PRECISION[bits]))
    return [word for term in polynomial for word in words(term, bits, count)]


def table(name: str, rows: dict[int, list[str]], meaning: str = "") -> str:
    lines = [
        textwrap.fill(
            f"{bits}: ({', '.join(row)}),", 100, initial_indent=" " * 4, subsequent_indent=" " * 9
        )
        for bits, row in rows.items()
    ]
    comment = [f"# {meaning}"] if meaning else []
    return "\n".join([*comment, f"{name}: Table = {{", *lines, "}"])


def two_over_pi() -> str:
    with mp.workprec(TWO_OVER_PI_BITS + 64):
        digits = f"{int(mp.ldexp(2 / mp.pi, TWO_OVER_PI_BITS)):x}"
    lines = [f'    "{line}"' for line in textwrap.wrap(digits, 80)]
    return "\n".join(["# The bits after the point.", "TWO_OVER_PI = bytes.fromhex(", *lines, ")"])


HEADER = '''"""Generated by tools/fit_polynomials.py. Do not edit."""

Table = dict[int, tuple[float, ...]]
"""By the float's width: a constant's words, largest first, or a polynomial's terms from x^0 up."""

# fmt: off'''


def sections() -> Iterator[str]:
    yield HEADER
    for name, (number, count) in CONSTANTS.items():
        yield table(name, {bits: list(words(number, bits, count)) for bits in PRECISION})
    for name, fit in fits(64).items():
        yield table(name, {bits: fitted(fits(bits)[name], bits) for bits in PRECISION}, fit.meaning)
    yield table("STIRLING", {64: fitted(STIRLING, 64)}, STIRLING.meaning)
    yield table("RECIPROCAL_GAMMA", {64: fitted(RECIPROCAL_GAMMA, 64, 2)}, RECIPROCAL_GAMMA.meaning)
    yield two_over_pi()


if __name__ == "__main__":
    OUTPUT.write_text("\n".join(sections()) + "\n")

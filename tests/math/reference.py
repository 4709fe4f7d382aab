"""The right answers: mpmath's, and the C library's where they are zero, infinite or NaN."""

import math

import numpy as np
from mpmath import mp

from lanewise.ir.arithmetic import c_math

EXACT = ("fmod", "remainder", "nextafter")

_SPELLED_OTHERWISE = {
    "log2": lambda x: mp.log(x, 2),
    "exp2": lambda x: 2**x,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "pow": mp.power,
    "tgamma": mp.gamma,
    "lgamma": lambda x: mp.loggamma(x).real,
    "erfc": lambda x: mp.erfc(max(x, -30)),  # mpmath overflows on the way to 2.
}


def from_c(name, *arguments):
    with np.errstate(all="ignore"):
        if name == "nextafter":
            return np.nextafter(*arguments)
        return c_math(name, *arguments).astype(arguments[0].dtype)


def ulp_errors(name, results, *arguments):
    """Infinite for a wrong special value, a zero of the wrong sign, or an inexact `EXACT`."""
    expected, info = from_c(name, *arguments), np.finfo(results.dtype)
    same_sign = np.signbit(results) == np.signbit(expected)
    same = (results == expected) & same_sign | np.isnan(results) & np.isnan(expected)
    errors = np.where(same, 0, math.inf)
    if name in EXACT:
        return errors
    function = _SPELLED_OTHERWISE.get(name) or getattr(mp, name)
    rounded = np.isfinite([results, expected, *arguments]).all(0) & (expected != 0) & same_sign
    rounded &= np.not_equal(arguments, 0).all(0)  # mpmath has no signed zero.
    with mp.workprec(128):
        for n in np.flatnonzero(rounded):
            true = function(*(mp.mpf(float(argument[n])) for argument in arguments))
            exponent = max(mp.frexp(true)[1] - 1, info.minexp) - info.nmant
            errors[n] = mp.ldexp(abs(float(results[n]) - true), -exponent)
    return errors

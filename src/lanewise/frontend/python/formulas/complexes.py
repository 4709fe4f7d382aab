"""Complex arithmetic and `cmath`. The inverse functions follow Kahan, for their branch cuts."""

from __future__ import annotations

import math

_HUGE = 2.0**1020
_TINY = 2.0**-1000


def add(a: complex, b: complex) -> complex:
    return complex(a.real + b.real, a.imag + b.imag)


def subtract(a: complex, b: complex) -> complex:
    return complex(a.real - b.real, a.imag - b.imag)


def multiply(a: complex, b: complex) -> complex:
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide(a: complex, b: complex) -> complex:
    """Smith's method, which does not square the divisor."""
    if abs(b.real) >= abs(b.imag):
        ratio = b.imag / b.real if b.imag else b.imag
        scale = b.real + b.imag * ratio
        return complex((a.real + a.imag * ratio) / scale, (a.imag - a.real * ratio) / scale)
    ratio = b.real / b.imag
    scale = b.real * ratio + b.imag
    return complex((a.real * ratio + a.imag) / scale, (a.imag * ratio - a.real) / scale)


def power(a: complex, b: complex) -> complex:
    if b == 2:
        return a * a
    if b == 0 or a == 0:
        return complex(b == 0, 0.0)
    length, angle = polar(a)
    scale = length**b.real
    if b.imag:
        return rect(scale / math.exp(angle * b.imag), angle * b.real + b.imag * math.log(length))
    return rect(scale, angle * b.real)


def negative(z: complex) -> complex:
    return complex(-z.real, -z.imag)


def conjugate(z: complex) -> complex:
    return complex(z.real, -z.imag)


def absolute(z: complex) -> float:
    return math.hypot(z.real, z.imag)


def phase(z: complex) -> float:
    return math.atan2(z.imag, z.real)


def polar(z: complex) -> tuple[float, float]:
    return absolute(z), phase(z)


def rect(r: float, phi: float) -> complex:
    if not math.isfinite(phi) and (r == 0 or math.isinf(r)):
        return complex(abs(r), phi - phi if r else 0.0)
    return complex(
        r * math.cos(phi), r * math.sin(phi) if phi or math.isfinite(r) else _times(phi, r)
    )


def isnan(z: complex) -> bool:
    return math.isnan(z.real) | math.isnan(z.imag)


def isinf(z: complex) -> bool:
    return math.isinf(z.real) | math.isinf(z.imag)


def isfinite(z: complex) -> bool:
    return math.isfinite(z.real) & math.isfinite(z.imag)


def exp(z: complex) -> complex:
    return rect(math.exp(z.real), z.imag)


def log(z: complex) -> complex:
    return complex(math.log(absolute(z)), phase(z))


def log2(z: complex) -> complex:
    return complex(math.log2(absolute(z)), phase(z) / math.log(2))


def square(z: complex) -> complex:
    return z * z


def reciprocal(z: complex) -> complex:
    return 1 / z


def log10(z: complex) -> complex:
    return complex(math.log10(absolute(z)), phase(z) / math.log(10))


def sqrt(z: complex) -> complex:
    x, y = z.real, z.imag
    if math.isinf(y) or z == 0:
        return complex(abs(y), y)
    if math.isinf(x):
        return complex(x, y * 0) if x > 0 else complex(abs(y * 0), math.copysign(x, y))
    largest = max(abs(x), abs(y))
    scale = 0.5 if largest > _HUGE else 2.0**60 if largest < _TINY else 1.0
    a, b = abs(x) * scale * scale, y * scale * scale
    larger = math.sqrt((a + math.hypot(a, b)) / 2) / scale
    smaller = abs(y) / (2 * larger)
    if x >= 0:
        return complex(larger, math.copysign(smaller, y))
    return complex(smaller, math.copysign(larger, y))


def _times(factor: float, unbounded: float) -> float:
    """A product in which a zero stays one, whatever the other is."""
    is_zero = factor == 0 and not math.isfinite(unbounded)
    return factor * math.copysign(1.0, unbounded) if is_zero else factor * unbounded


def sinh(z: complex) -> complex:
    x, y = z.real, z.imag
    if not math.isfinite(y) and (x == 0 or math.isinf(x)):
        return complex(abs(x), math.nan)
    return complex(math.cos(y) * math.sinh(x), _times(math.sin(y), math.cosh(x)))


def cosh(z: complex) -> complex:
    x, y = z.real, z.imag
    if not math.isfinite(y) and (x == 0 or math.isinf(x)):
        return complex(abs(x), math.nan) if x else complex(math.nan, 0.0)
    return complex(math.cos(y) * math.cosh(x), _times(math.sin(y), math.sinh(x)))


def tanh(z: complex) -> complex:
    x, y = z.real, z.imag
    if math.isinf(x):
        return complex(math.copysign(1.0, x), math.sin(2 * y) * 0 if math.isfinite(y) else 0.0)
    real, imag, secant = math.tanh(x), math.tan(y), 1 / math.cosh(x)
    scale = 1 + (real * imag) ** 2
    return complex(real * (1 + imag * imag) / scale, imag / scale * secant * secant if y else y)


def _turned(z: complex) -> complex:
    """Times i, with the signs of zeros kept."""
    return complex(-z.imag, z.real)


def _turned_back(z: complex) -> complex:
    return complex(z.imag, -z.real)


def sin(z: complex) -> complex:
    return _turned_back(sinh(_turned(z)))


def cos(z: complex) -> complex:
    return cosh(_turned(z))


def tan(z: complex) -> complex:
    return _turned_back(tanh(_turned(z)))


def _is_far(z: complex) -> bool:
    return max(abs(z.real), abs(z.imag)) > _HUGE


def _log_of_twice(z: complex) -> float:
    return math.log(math.hypot(z.real / 2, z.imag / 2)) + math.log(4)


def acosh(z: complex) -> complex:
    if _is_far(z):
        return complex(_log_of_twice(z), phase(z))
    a, b = sqrt(complex(z.real - 1, z.imag)), sqrt(complex(z.real + 1, z.imag))
    return complex(math.asinh(a.real * b.real + a.imag * b.imag), 2 * math.atan2(a.imag, b.real))


def acos(z: complex) -> complex:
    turned = acosh(z)
    real = math.pi / 2 if z.real == 0 else abs(turned.imag)
    return complex(real, -math.copysign(turned.real, z.imag))


def asinh(z: complex) -> complex:
    x, y = z.real, z.imag
    if _is_far(z):
        return complex(math.copysign(_log_of_twice(z), x), math.atan2(y, abs(x)))
    a, b = sqrt(complex(1 + y, -x)), sqrt(complex(1 - y, x))
    angle = math.atan2(y, a.real * b.real - a.imag * b.imag) if y else y
    return complex(math.asinh(a.real * b.imag - b.real * a.imag), angle)


def asin(z: complex) -> complex:
    return _turned_back(asinh(_turned(z)))


def atanh(z: complex) -> complex:
    x, y = abs(z.real), z.imag
    if max(x, abs(y)) > math.sqrt(_HUGE):
        length = math.hypot(x, y)
        real = 0.0 if math.isinf(length) else x / length / length
        imag = y if math.isnan(y) else math.copysign(math.pi / 2, y)
    else:
        real = math.log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4 if x else x
        imag = math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2
    return complex(math.copysign(real, z.real), imag)


def atan(z: complex) -> complex:
    return _turned_back(atanh(_turned(z)))


# NumPy orders complex numbers by their real parts, and then by the imaginary.


def less(a: complex, b: complex) -> bool:
    return (a.real, a.imag) < (b.real, b.imag)


def less_equal(a: complex, b: complex) -> bool:
    return (a.real, a.imag) <= (b.real, b.imag)


def greater(a: complex, b: complex) -> bool:
    return less(b, a)


def greater_equal(a: complex, b: complex) -> bool:
    return less_equal(b, a)


def minimum(a: complex, b: complex) -> complex:
    return a if isnan(a) or (less_equal(a, b) and not isnan(b)) else b


def maximum(a: complex, b: complex) -> complex:
    return a if isnan(a) or (less_equal(b, a) and not isnan(b)) else b


def fmin(a: complex, b: complex) -> complex:
    return a if isnan(b) or (less_equal(a, b) and not isnan(a)) else b


def fmax(a: complex, b: complex) -> complex:
    return a if isnan(b) or (less_equal(b, a) and not isnan(a)) else b

"""The meaning, on NumPy arrays, of the pure ops that NumPy does not have as they are.

Every one is total: no operand makes it trap or gives an undefined result.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.ir.types import Type

Array = NDArray[Any]


def as_unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def unsigned(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands: function(*map(as_unsigned, operands))


def _per_bit_string(function: Callable[[str], int]) -> Callable[[Array], Array]:
    def apply(x: Array) -> Array:
        strings = (format(n, f"0{8 * x.itemsize}b") for n in as_unsigned(x).tolist())
        return np.array([function(bits) for bits in strings], np.uint64)

    return apply


popcount = _per_bit_string(lambda bits: bits.count("1"))
leading_zeros = _per_bit_string(lambda bits: len(bits) - len(bits.lstrip("0")))
trailing_zeros = _per_bit_string(lambda bits: len(bits) - len(bits.rstrip("0")))
reverse_bits = _per_bit_string(lambda bits: int(bits[::-1], 2))


def truncating_divide(a: Array, b: Array) -> Array:
    return floor_divide(a - np.fmod(a, b), b)


def floor_divide(x: Array, y: Array) -> Array:
    """As in Numba, the one quotient that overflows is zero, like a division by zero."""
    return np.where((x == np.iinfo(x.dtype).min) & (y == -1), 0, x // y)


def float_min(x: Array, y: Array) -> Array:
    return np.where((y < x) | np.isnan(x), y, x)


def minimum_number(x: Array, y: Array) -> Array:
    return np.where((x == y) & np.signbit(y), y, float_min(x, y))


def float_max(x: Array, y: Array) -> Array:
    return np.where((y > x) | np.isnan(x), y, x)


def saturate(x: Array, to: Type, signed: bool) -> Array:
    limits = np.iinfo(f"{'i' if signed else 'u'}{to.size}")
    numbers = (0 if n != n else int(min(max(n, limits.min), limits.max)) for n in x.tolist())
    return np.array(list(numbers), limits.dtype)


@cache
def _c_function(name: str, c_type: Any, arity: int) -> Callable[..., float]:
    return ctypes.CFUNCTYPE(*[c_type] * (arity + 1))((name, ctypes.CDLL(None)))


def c_math(name: str, *operands: Array, c_type: Any = ctypes.c_double) -> Array:
    function = _c_function(name, c_type, len(operands))
    return np.array(list(map(function, *(x.tolist() for x in operands))))


def fma(x: Array, y: Array, z: Array) -> Array:
    single = x.dtype == np.float32
    return c_math("fmaf", x, y, z, c_type=ctypes.c_float) if single else c_math("fma", x, y, z)

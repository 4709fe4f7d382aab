"""Numba's rules for the types of results."""

from __future__ import annotations

from functools import cache, reduce
from typing import Any

import numpy as np

from lanewise.ir.signature import ELEMENT_TYPES
from lanewise.ir.types import BOOL, F32, I8, I16, SCALARS, Type

DType = np.dtype[Any]

BOOLEAN, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64 = ELEMENT_TYPES
FLOAT16, COMPLEX64, COMPLEX128 = map(np.dtype, "eFD")

_IR_TYPES = {
    dtype: SCALARS[f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"]
    for dtype in ELEMENT_TYPES
} | {BOOLEAN: BOOL, FLOAT16: F32}
"""A float16 is held as the float32 of the same value."""

_STAYS_HALF = (BOOLEAN, INT8, UINT8, FLOAT16)
_STAYS_SINGLE = (*_STAYS_HALF, INT16, FLOAT32)


def ir_type(dtype: DType) -> Type:
    return _IR_TYPES[dtype]


def stored_type(dtype: DType) -> Type:
    return {BOOLEAN: I8, FLOAT16: I16}.get(dtype) or _IR_TYPES[dtype]


def common(*dtypes: DType) -> DType:
    """Of a variable that is assigned each of them, and of `min` and `max`."""
    return reduce(np.promote_types, dtypes)


def floating(*dtypes: DType) -> DType:
    """Of `/` and of math functions."""
    has_float = any(dtype.kind == "f" for dtype in dtypes)
    return FLOAT32 if has_float and all(dtype in _STAYS_SINGLE for dtype in dtypes) else FLOAT64


def rounded(result: DType, *operands: DType) -> DType:
    """Operations on float16 compute in float32, and then round to this."""
    is_half = FLOAT16 in operands and all(dtype in _STAYS_HALF for dtype in operands)
    return FLOAT16 if is_half and result.kind == "f" else result


def part_of(dtype: DType) -> DType:
    """Of the real part of a number."""
    return {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}.get(dtype, dtype)


def complex_for(*dtypes: DType) -> DType:
    return COMPLEX64 if floating(*map(part_of, dtypes)) == FLOAT32 else COMPLEX128


def arithmetic(*dtypes: DType) -> DType:
    """Of `+` and its kin. Integers widen to 64 bits, and are signed unless all are unsigned."""
    kinds = {dtype.kind for dtype in dtypes}
    if "f" in kinds:
        return floating(*dtypes)
    return UINT64 if kinds == {"u"} else INT64


def power(base: DType, exponent: DType) -> DType:
    return (
        floating(base) if base.kind == "f" and exponent.kind != "f" else arithmetic(base, exponent)
    )


def math_power(base: DType, exponent: DType) -> DType:
    return FLOAT32 if base in _STAYS_SINGLE and exponent in (*_STAYS_SINGLE, INT32) else FLOAT64


def counter(*bounds: DType) -> DType:
    """Of the items of a `range`."""
    if all(dtype.kind == "u" for dtype in bounds):
        return UINT64
    is_narrow = all(dtype.kind == "f" or np.can_cast(dtype, INT32) for dtype in bounds)
    return INT32 if is_narrow else INT64


@cache
def ufunc_loop(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> tuple[DType, ...] | None:
    """The input and output types of the first loop that fits. Integers defer to any float."""
    has_float = any(dtype.kind == "f" for dtype in dtypes)

    def fits(given: DType, wanted: DType) -> bool:
        defers = has_float and given.kind in "iu" and wanted.kind == "f"
        return defers or np.can_cast(given, wanted)

    for letters in ufunc.types:
        loop = tuple(map(np.dtype, letters.replace("->", "")))
        if all(dtype in ELEMENT_TYPES for dtype in loop) and all(map(fits, dtypes, loop)):
            return tuple(ELEMENT_TYPES[ELEMENT_TYPES.index(dtype)] for dtype in loop)
    return None

"""The bits of the numbers of tile kernels. Unlike the rest of the IR, this needs `ml_dtypes`."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from lanewise.ir.nodes import Value
from lanewise.ir.types import Type

_FORMATS: dict[str, np.dtype[Any]] = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "f8E4M3FNUZ": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "f8E5M2FNUZ": np.dtype(ml_dtypes.float8_e5m2fnuz),
}


def dtype_of(type: Type) -> np.dtype[Any]:
    """How memory holds a number of this type."""
    return _FORMATS.get(type.name, type.dtype)


def bit_pattern(constant: Value) -> int:
    dtype = dtype_of(constant.type)
    return int(np.array(constant.number).astype(dtype).view(f"u{dtype.itemsize}"))

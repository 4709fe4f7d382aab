"""PyTorch's tensors in this machine's memory, as NumPy arrays.

Their own `numpy()` would forbid resizing them ever after, and DLPack takes ten microseconds.
"""

from __future__ import annotations

import sys
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise.ir.arithmetic import Array
from lanewise.runtime.nvidia.memory import array_at

_MAX_REMEMBERED = 1024


def as_array(tensor: Any) -> Array:
    """It keeps the tensor's memory alive. A type that NumPy lacks becomes bare bytes."""
    if tensor.is_neg():
        raise BufferError("it is negated lazily, so call `resolve_neg` first")
    dtype, shared = _dtype(tensor.dtype), tensor.detach()
    if dtype.kind == "V":
        shared = shared.view(getattr(sys.modules["torch"], f"int{8 * dtype.itemsize}"))
    return np.from_dlpack(shared).view(dtype)


def as_fleeting_array(tensor: Any) -> Array:
    """The same, but it must not be used once the tensor has gone."""
    address = tensor.data_ptr()
    if not address or tensor.is_neg() or tensor.is_conj():
        return as_array(tensor)
    return _array(address, tensor.shape, tensor.stride(), tensor.dtype)


def _dtype(of_torch: Any) -> np.dtype[Any]:
    name = str(of_torch).removeprefix("torch.")
    return np.dtype(name if hasattr(np, name) else f"V{of_torch.itemsize}")


@lru_cache(maxsize=_MAX_REMEMBERED)
def _array(address: int, shape: Any, steps: tuple[int, ...], of_torch: Any) -> Array:
    dtype = _dtype(of_torch)
    strides = tuple(step * dtype.itemsize for step in steps)
    return array_at(address, SimpleNamespace(shape=tuple(shape), strides=strides, dtype=dtype))

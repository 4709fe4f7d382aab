"""Pinned, mapped and managed arrays. Each is a NumPy array, which any kernel can take as it is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lanewise.ir.arithmetic import Array
from lanewise.runtime.arrays import DeviceArray, Order, device_array, device_array_like
from lanewise.runtime.nvidia.borrowing import is_on_gpu
from lanewise.runtime.options import options


class MappedArray(np.ndarray[Any, Any]):
    """Also has the methods of a device array."""

    def copy_to_host(self, ary: Array | None = None, stream: object = 0) -> Array:
        return DeviceArray(np.asarray(self)).copy_to_host(ary)

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        DeviceArray(np.asarray(self)).copy_to_device(ary)


def pinned_array(
    shape: Any, dtype: Any = np.float64, strides: tuple[int, ...] | None = None, order: Order = "C"
) -> Array:
    with options(device="cpu"):
        return device_array(shape, dtype, strides, order)._elements


def pinned_array_like(ary: Any) -> Array:
    with options(device="cpu"):
        return device_array_like(ary)._elements


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: tuple[int, ...] | None = None,
    order: Order = "C",
    stream: object = 0,
    **hints: bool,
) -> MappedArray:
    return pinned_array(shape, dtype, strides, order).view(MappedArray)


def mapped_array_like(ary: Any, stream: object = 0, **hints: bool) -> MappedArray:
    return pinned_array_like(ary).view(MappedArray)


@contextmanager
def pinned(*arrays: Array) -> Iterator[None]:
    yield


@contextmanager
def mapped(*arrays: Array, stream: object = 0) -> Iterator[Any]:
    views = [array.view(MappedArray) for array in arrays]
    yield views[0] if len(views) == 1 else views


def is_cuda_array(obj: Any) -> bool:
    return isinstance(obj, DeviceArray | MappedArray) or is_on_gpu(obj)


def In(value: Any) -> Any:
    """The kernel's writes to a host array do not come back."""
    return value if is_cuda_array(value) else value.copy()


def InOut(value: Any) -> Any:
    return value

"""Arrays that live where kernels run. On the CPU that is memory of their own, as on a GPU."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lanewise.errors import Error
from lanewise.frontend.python.signatures import ScalarType
from lanewise.ir.arithmetic import Array
from lanewise.runtime.nvidia.borrowing import borrow, is_on_gpu
from lanewise.runtime.nvidia.driver import open_gpu, prefers_gpu
from lanewise.runtime.nvidia.memory import GpuMemory, allocate_like, on_host
from lanewise.runtime.options import current_options

Order = Literal["C", "F"]


class DeviceArray:
    # The native launcher reads the first slot.
    __slots__ = ("__weakref__", "_elements")

    def __init__(self, elements: Array) -> None:
        self._elements = elements

    shape = property(lambda self: self._elements.shape)
    strides = property(lambda self: self._elements.strides)
    dtype = property(lambda self: self._elements.dtype)
    ndim = property(lambda self: self._elements.ndim)
    size = property(lambda self: self._elements.size)
    nbytes = property(lambda self: self._elements.nbytes)
    flags = property(lambda self: self._elements.flags)
    T = property(lambda self: self.transpose())

    def __len__(self) -> int:
        return len(self._elements)

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype} {self.shape}>"

    def __getitem__(self, index: Any) -> Any:
        part = self._elements[index]
        return DeviceArray(part) if isinstance(part, np.ndarray) else part

    def __setitem__(self, index: Any, value: ArrayLike) -> None:
        self._elements[index] = _on_host(value) if is_on_gpu(value) else value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(on_host(self._elements), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._elements.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._elements.__dlpack_device__()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not isinstance(self._elements, GpuMemory):
            raise AttributeError("an array on the CPU has no `__cuda_array_interface__`")
        return self._elements.__cuda_array_interface__

    def copy_to_host(self, ary: Array | None = None, stream: object = 0) -> Array:
        if ary is None:
            return np.array(self, order="K")
        _copy(on_host(self._elements), ary)
        return ary

    def copy_to_device(self, ary: ArrayLike, stream: object = 0) -> None:
        _copy(_on_host(ary), self._elements)

    def is_c_contiguous(self) -> bool:
        return self._elements.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self._elements.flags.f_contiguous

    def reshape(self, *shape: Any, order: Order = "C") -> DeviceArray:
        return DeviceArray(self._elements.reshape(*shape, order=order, copy=False))

    def ravel(self, order: Order = "C", stream: object = 0) -> DeviceArray:
        return self.reshape(-1, order=order)

    def squeeze(self, axis: Any = None, stream: object = 0) -> DeviceArray:
        return DeviceArray(self._elements.squeeze(axis))

    def transpose(self, axes: Any = None) -> DeviceArray:
        return DeviceArray(self._elements.transpose(axes))

    def view(self, dtype: Any) -> DeviceArray:
        return DeviceArray(self._elements.view(_dtype(dtype)))


def _dtype(spec: Any) -> np.dtype[Any]:
    is_numba = type(spec).__module__.startswith("numba.")
    return np.dtype(str(spec) if is_numba or isinstance(spec, ScalarType) else spec)


def as_given(parameter: Any) -> Any:
    """A plain argument in a form that is safe to hand to a user."""
    if isinstance(parameter, tuple):
        return tuple(map(as_given, parameter))
    return DeviceArray(parameter) if isinstance(parameter, GpuMemory) else parameter


def _on_host(array: Any) -> Array:
    return np.asarray(as_cuda_array(array) if is_on_gpu(array) else array)


def _placed(zeros: Array) -> DeviceArray:
    """NumPy has not touched the pages of a large array of zeros, so they cost nothing."""
    on_gpu = prefers_gpu(current_options())
    return DeviceArray(allocate_like(zeros, open_gpu()) if on_gpu else zeros)


def _copy(source: Array, target: Array) -> None:
    if source.dtype != target.dtype or source.squeeze().shape != target.squeeze().shape:
        raise Error(
            f"cannot copy {source.dtype} {source.shape} to {target.dtype} {target.shape}",
            "Give both arrays one type and shape.",
        )
    target.squeeze()[...] = source.squeeze()


def device_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: tuple[int, ...] | None = None,
    order: Order = "C",
    stream: object = 0,
) -> DeviceArray:
    dense = np.zeros(shape, _dtype(dtype), order)
    if strides is None:
        return _placed(dense)
    reach = sum(max(n - 1, 0) * stride for n, stride in zip(dense.shape, strides, strict=True))
    memory = np.zeros(reach + dense.itemsize, np.uint8)
    return _placed(np.ndarray(dense.shape, dense.dtype, memory, strides=strides))


def device_array_like(ary: Any, stream: object = 0) -> DeviceArray:
    is_fortran = ary.ndim > 1 and ary.strides[0] < ary.strides[-1]
    return device_array(ary.shape, ary.dtype, order="F" if is_fortran else "C")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceArray:
    """Another library's array where kernels run, with no copy. Its uses wait for that library's."""
    if isinstance(obj, DeviceArray):
        return obj
    if not is_on_gpu(obj) and hasattr(obj, "__dlpack__") and not prefers_gpu(current_options()):
        return DeviceArray(np.from_dlpack(obj))
    if not is_on_gpu(obj):
        raise Error(f"a {type(obj).__name__} is not an array on a GPU", "Use `cuda.to_device`.")
    return DeviceArray(borrow(obj, "obj"))


def to_device(
    obj: Any, stream: object = 0, copy: bool = True, to: DeviceArray | None = None
) -> DeviceArray:
    if to is None and isinstance(obj, DeviceArray):
        return obj
    # As in Numba, a scalar becomes an array of one element.
    source = np.atleast_1d(_on_host(obj))
    target = device_array_like(source) if to is None else to
    if copy:
        target.copy_to_device(source)
    return target

"""Arrays in a GPU's memory, and copies to and from the host."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.errors import Error
from lanewise.ir.arithmetic import Array
from lanewise.ir.signature import address_of, like
from lanewise.runtime.nvidia.driver import LEGACY_STREAM, Gpu, call, core, order


class Home(NamedTuple):
    gpu: Gpu
    owner: Any
    """Keeps the memory allocated."""
    stream: int = LEGACY_STREAM
    """That on which the owner orders its work."""


def array_at(address: int, like: Any, readonly: bool = False) -> Array:
    """An array with the shape, strides and type of another. Nothing at the address is touched."""
    layout = {"shape": like.shape, "strides": like.strides, "typestr": f"|V{like.dtype.itemsize}"}
    # NumPy refuses a null address, which other libraries give to an empty array.
    data = address or 256, readonly
    described = SimpleNamespace(__array_interface__={"version": 3, "data": data, **layout})
    array: Array = np.asarray(described).view(like.dtype)
    return array


class GpuMemory(np.ndarray[Any, Any]):
    """NumPy works out the views and the launch facts, but must never read through the address.

    Users only ever hold one inside a `DeviceArray`, which uses nothing that would.
    """

    home: Home
    __array_ufunc__ = None  # type: ignore[assignment]

    @staticmethod
    def at(address: int, like: Any, home: Home, readonly: bool = False) -> GpuMemory:
        memory = array_at(address, like, readonly).view(GpuMemory)
        memory.home = home
        return memory

    def __array_finalize__(self, source: Any) -> None:
        self.__dict__.update(getattr(source, "__dict__", ()))

    def __repr__(self) -> str:
        return f"<{self.dtype} {self.shape} on GPU {self.home.gpu.ordinal}>"

    __str__ = __repr__

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise Error("an array on a GPU cannot be pickled", "Pickle its `copy_to_host()`.")

    def __deepcopy__(self, memo: Any) -> GpuMemory:
        twin = allocate_like(self, self.home.gpu)
        twin[...] = self
        return twin

    def _part(self, index: Any) -> GpuMemory:
        items = index if isinstance(index, tuple) else (index,)
        for item in items:
            is_basic = item is None or isinstance(item, int | np.integer | slice | type(...))
            if not is_basic or isinstance(item, bool):
                remedy = "Index it with integers and slices, or index its `copy_to_host()`."
                raise Error(f"an array on a GPU cannot be indexed with {item!r}", remedy)
        # With an ellipsis NumPy gives a view even of one element.
        part: GpuMemory = super().__getitem__(items if ... in items else (*items, ...))  # type: ignore[assignment]
        return part

    def __getitem__(self, index: Any) -> Any:
        part = self._part(index)
        return part if part.ndim else on_host(part)[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        part = self._part(index)
        gpu, source = self.home.gpu, on_host(value) if isinstance(value, GpuMemory) else value
        span, mirror = _mirrored(part, is_read=not is_dense(part))
        mirror[...] = source
        with gpu.active():
            upload(byte_bounds(part)[0], address_of(span), span.size, gpu.default_stream)
        gpu.wait(gpu.default_stream)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        described = dict(self.__array_interface__, stream=self.home.stream)
        return described if self.size else dict(described, data=(0, False))

    def __dlpack_device__(self) -> Any:
        return 2, self.home.gpu.ordinal

    def __dlpack__(self, *, stream: Any = None, **options: Any) -> Any:
        with self.home.gpu.active():
            viewer = core().utils.StridedMemoryView
            view = viewer.from_cuda_array_interface(self, stream or LEGACY_STREAM)
            return view.__dlpack__(**options)


def for_survey(argument: Any) -> Any:
    """The native launcher finds the launch facts of exact NumPy arrays, and reads no element."""
    if isinstance(argument, tuple):
        return like(argument, map(for_survey, argument))
    return np.asarray(argument) if isinstance(argument, GpuMemory) else argument


def is_dense(array: Array) -> bool:
    """Whether each byte between the first and the last belongs to one element."""
    step = array.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride != step:
            return False
        step *= extent
    return True


def span_of(arrays: Sequence[Array]) -> range:
    bounds = [byte_bounds(array) for array in arrays if array.size]
    return range(min(x for x, _ in bounds), max(x for _, x in bounds)) if bounds else range(0)


def upload(target: int, source: int, size: int, stream: Any) -> None:
    """Host memory must outlive the copy, in either direction."""
    if size:
        call("cuMemcpyHtoDAsync", target, source, size, int(stream.handle))


def download(target: int, source: int, size: int, stream: Any) -> None:
    if size:
        call("cuMemcpyDtoHAsync", target, source, size, int(stream.handle))


def _mirrored(memory: GpuMemory, is_read: bool) -> tuple[Array, Array]:
    """Host bytes for all that the array spans, and the same array laid over those."""
    gpu, bounds = memory.home.gpu, span_of([memory])
    span = np.empty(len(bounds), np.uint8)
    with gpu.active():
        if memory.home.stream != LEGACY_STREAM:
            order(memory.home.stream, LEGACY_STREAM)
        if is_read:
            download(address_of(span), bounds.start, span.size, gpu.default_stream)
            gpu.wait(gpu.default_stream)
    offset = address_of(memory) - bounds.start if memory.size else 0
    return span, np.ndarray(memory.shape, memory.dtype, span, offset, memory.strides)


def on_host(array: Any) -> Array:
    """A copy of an array on a GPU, once the work before it has ended. Others are not copied."""
    return _mirrored(array, is_read=True)[1] if isinstance(array, GpuMemory) else np.asarray(array)


def allocate_like(layout: Array, gpu: Gpu) -> GpuMemory:
    """Zeroed. It is freed on the default stream, which waits for all of ours."""
    bounds = span_of([layout])
    with gpu.active():
        buffer = gpu.allocate(max(len(bounds), 1), gpu.default_stream)
        call("cuMemsetD8Async", int(buffer.handle), 0, buffer.size, LEGACY_STREAM)
    offset = address_of(layout) - bounds.start if layout.size else 0
    return GpuMemory.at(int(buffer.handle) + offset, layout, Home(gpu, buffer))

"""Other libraries' arrays on a GPU, with no copy, and the stream that each is ordered on."""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.runtime.nvidia.driver import LEGACY_STREAM, core, gpu_holding, open_gpu
from lanewise.runtime.nvidia.memory import GpuMemory, Home

_DLPACK_CUDA, _DLPACK_MANAGED = 2, 13


def is_on_gpu(given: Any) -> bool:
    if hasattr(given, "__dlpack_device__"):
        return given.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_MANAGED)
    return hasattr(given, "__cuda_array_interface__")


def borrow(given: Any, name: str) -> GpuMemory:
    try:
        if is_tensor(given):
            # PyTorch shares no tensor that has gradients, and its interface names no stream.
            described = dict(
                given.detach().__cuda_array_interface__, stream=stream_of_tensor(given)
            )
            return _by_interface(given, described)
        if hasattr(given, "__cuda_array_interface__"):
            return _by_interface(given, given.__cuda_array_interface__)
        return _by_dlpack(given)
    except (AttributeError, BufferError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"argument `{name}` cannot be shared: {error!r}") from None


def is_tensor(given: Any) -> bool:
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor)


def stream_of_tensor(tensor: Any) -> int:
    return int(sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream)


def _by_interface(given: Any, described: dict[str, Any]) -> GpuMemory:
    if described.get("mask") is not None:
        raise ValueError("it has a mask")
    dtype, fields = np.dtype(described["typestr"]), described.get("descr", ())
    if dtype.kind == "V" and any(field[0] for field in fields):
        dtype = np.lib.format.descr_to_dtype(fields)
    (address, readonly), shape = described["data"], tuple(described["shape"])
    strides = described.get("strides")
    layout = SimpleNamespace(shape=shape, strides=strides and tuple(strides), dtype=dtype)
    home = Home(gpu_holding(address), given, described.get("stream") or LEGACY_STREAM)
    return GpuMemory.at(address, layout, home, readonly)


def _by_dlpack(given: Any) -> GpuMemory:
    """The lender puts the default stream after its own work."""
    gpu = open_gpu(given.__dlpack_device__()[1])
    with gpu.active():
        view = core().utils.StridedMemoryView.from_dlpack(given, LEGACY_STREAM)
    strides = view.strides and tuple(stride * view.dtype.itemsize for stride in view.strides)
    layout = SimpleNamespace(shape=view.shape, strides=strides, dtype=view.dtype)
    return GpuMemory.at(view.ptr, layout, Home(gpu, view), view.readonly)

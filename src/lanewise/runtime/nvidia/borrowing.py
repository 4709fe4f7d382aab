"""Other libraries' arrays on a GPU, with no copy and after the work that they have queued."""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import Any

from lanewise.errors import LaunchError
from lanewise.runtime.nvidia.driver import Gpu, core, open_gpu
from lanewise.runtime.nvidia.memory import LEGACY_STREAM, GpuMemory, Home

_DLPACK_CUDA, _DLPACK_MANAGED = 2, 13
_UNORDERED = -1


def is_on_gpu(given: Any) -> bool:
    if hasattr(given, "__dlpack_device__"):
        return given.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_MANAGED)
    return hasattr(given, "__cuda_array_interface__")


def borrow(given: Any, name: str, after_its_work: bool = False) -> GpuMemory:
    """`after_its_work` makes the default stream wait. A launch makes its own stream wait."""
    try:
        with open_gpu().active():
            view = core().utils.StridedMemoryView.from_any_interface(_detached(given), _UNORDERED)
        dtype, gpu = view.dtype, open_gpu(view.device_id)
        strides = view.strides and tuple(stride * dtype.itemsize for stride in view.strides)
    except (BufferError, NotImplementedError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"argument `{name}` cannot be shared: {error}") from None
    layout = SimpleNamespace(shape=view.shape, strides=strides, dtype=dtype)
    home = Home(gpu, view, given)
    if after_its_work:
        with gpu.active():
            wait_for_lenders([home], gpu.default_stream)
    return GpuMemory.at(view.ptr, layout, home, view.readonly)


def _is_tensor(given: Any) -> bool:
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor)


def _detached(given: Any) -> Any:
    """PyTorch shares no tensor that has gradients."""
    return given.detach() if _is_tensor(given) else given


def _stream_of(given: Any) -> int:
    if _is_tensor(given):
        stream = sys.modules["torch"].cuda.current_stream(given.device).cuda_stream
    else:
        stream = getattr(given, "__cuda_array_interface__", {}).get("stream")
    return int(stream or LEGACY_STREAM)


def wait_for_lenders(homes: list[Home], stream: Any) -> None:
    """Puts what comes next on the stream after the work that other libraries have queued."""
    for home in homes:
        is_in_order = _is_tensor(home.lent) and _stream_of(home.lent) == int(stream.handle)
        if home.lent is not None and not is_in_order:
            viewer = core().utils.StridedMemoryView
            viewer.from_any_interface(_detached(home.lent), int(stream.handle))


def make_lenders_wait(homes: list[Home], gpu: Gpu) -> None:
    """Puts what other libraries queue next after the work on the default stream."""
    for number in {_stream_of(home.lent) for home in homes} - {LEGACY_STREAM}:
        core().Stream.from_handle(number).wait(gpu.default_stream)

"""The names of `numba.cuda`."""

from contextlib import nullcontext as profiling

from lanewise.cuda import device, random
from lanewise.cuda.device import *  # noqa: F403
from lanewise.cuda.devices import (
    current_context,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    is_bfloat16_supported,
    list_devices,
    select_device,
)
from lanewise.cuda.host_memory import (
    In,
    InOut,
    is_cuda_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
)
from lanewise.cuda.reduction import Reduce
from lanewise.runtime.arrays import (
    DeviceArray,
    as_cuda_array,
    device_array,
    device_array_like,
    to_device,
)
from lanewise.runtime.python_kernels import jit
from lanewise.runtime.streams import (
    default_stream,
    event,
    event_elapsed_time,
    external_stream,
    stream,
    synchronize,
)

__all__ = [
    "DeviceArray",
    "In",
    "InOut",
    "Out",
    "Reduce",
    "as_cuda_array",
    "close",
    "current_context",
    "default_stream",
    "defer_cleanup",
    "detect",
    "device_array",
    "device_array_like",
    "event",
    "event_elapsed_time",
    "external_stream",
    "get_current_device",
    "gpus",
    "is_available",
    "is_bfloat16_supported",
    "is_cuda_array",
    "is_float16_supported",
    "is_supported_version",
    "jit",
    "legacy_default_stream",
    "list_devices",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "per_thread_default_stream",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "profiling",
    "random",
    "reduce",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
]
__all__ += device.__all__

Out = InOut
close = synchronize
is_float16_supported = is_supported_version = is_available
legacy_default_stream = per_thread_default_stream = default_stream
managed_array = mapped_array
reduce = Reduce

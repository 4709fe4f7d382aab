"""The names of `numba.cuda`."""

from lanewise.cuda import device
from lanewise.cuda.device import *  # noqa: F403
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
    "as_cuda_array",
    "default_stream",
    "device_array",
    "device_array_like",
    "event",
    "event_elapsed_time",
    "external_stream",
    "is_available",
    "jit",
    "stream",
    "synchronize",
    "to_device",
]
__all__ += device.__all__


def is_available() -> bool:
    """Kernels can always run, on the CPU if nowhere else."""
    return True

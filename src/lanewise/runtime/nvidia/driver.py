"""Finds the GPUs, and turns the driver's errors into ours."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from lanewise.errors import KernelError, LaunchError
from lanewise.runtime.options import Options

LEGACY_STREAM = 1
"""The default stream's number, to the driver and in both protocols for sharing arrays."""
_OLDEST = (7, 5)
_FAULTS = re.compile(
    "CUDA_ERROR_(ILLEGAL_|MISALIGNED_ADDRESS|INVALID_ADDRESS_SPACE|INVALID_PC|HARDWARE_STACK"
    "|ASSERT|LAUNCH_FAILED|LAUNCH_TIMEOUT)"
)
_AFTER_A_FAULT = (
    "The GPU cannot be used again in this process. To find the line, run with LANEWISE_CHECK=1, "
    "or with LANEWISE_DEVICE=cpu."
)


@cache
def _why_no_gpu() -> LaunchError | None:
    on_cpu = "Leave `device` unset to run on the CPU where there is no GPU."
    try:
        # Importing cuda-core takes a quarter of a second, which a machine with no GPU is spared.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return LaunchError("this machine has no NVIDIA driver", on_cpu)
    try:
        import cuda.core
        import cuda.core.utils
    except ImportError:
        remedy = "Install it with: pip install 'lanewise[cuda]'"
        return LaunchError("running on a GPU needs the `cuda` extra", remedy)
    try:
        device = cuda.core.Device()
    except (_driver_error(), RuntimeError, ValueError) as error:
        return LaunchError(f"the NVIDIA driver gives no GPU: {error}", on_cpu)
    if tuple(device.compute_capability) < _OLDEST:
        return LaunchError(f"{device.name} is older than sm_75", on_cpu)
    return None


@cache
def _driver_error() -> type[Exception]:
    """Older versions of cuda-core do not export it."""
    from cuda.core._utils.cuda_utils import CUDAError

    return cast("type[Exception]", CUDAError)


@cache
def core() -> Any:
    """The module `cuda.core`."""
    if refusal := _why_no_gpu():
        raise LaunchError(refusal.problem, refusal.remedy)
    return sys.modules["cuda.core"]


@cache
def bindings() -> Any:
    """The driver's own functions: for what cuda-core lacks, or spells differently by version."""
    from cuda.bindings import driver

    return driver


def prefers_gpu(options: Options) -> bool:
    """Whether host arrays go to a GPU."""
    if options.device is None:
        return options.warp_size == 32 and not options.check and _why_no_gpu() is None
    return options.device != "cpu"


def call(name: str, *arguments: Any, unless: str = "") -> list[Any]:
    """Gives the results of one of the driver's functions, or none after the error named."""
    status, *results = getattr(bindings(), name)(*arguments)
    if status and status.name != unless:
        raise _driver_error()(f"{status.name}: in {name}")
    return [] if status else list(results)


def order(first: int, then: int) -> None:
    """Puts what comes next on one stream after all that another has been given so far."""
    (event,) = call("cuEventCreate", bindings().CUevent_flags.CU_EVENT_DISABLE_TIMING.value)
    call("cuEventRecord", event, first)
    call("cuStreamWaitEvent", then, event, 0)
    call("cuEventDestroy", event)


class Gpu:
    def __init__(self, ordinal: int) -> None:
        self.device = core().Device(ordinal)
        self.ordinal = ordinal
        self.default_stream = core().Stream.from_handle(LEGACY_STREAM)
        self.fault_checks: list[Callable[[], None]] = []
        """Each raises a `KernelError` if its kernel has reported a fault."""

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes this the thread's current GPU for a while."""
        try:
            before = core().Device()
            self.device.set_current()
            try:
                yield
            finally:
                if before.device_id != self.ordinal:
                    before.set_current()
        except _driver_error() as error:
            if _FAULTS.search(str(error)):
                raise KernelError(f"a kernel faulted on the GPU: {error}", _AFTER_A_FAULT) from None
            raise LaunchError(f"the NVIDIA driver refused: {error}") from None

    def allocate(self, size: int, stream: Any) -> Any:
        """One of cuda-core's buffers, which is freed in the order of that stream."""
        try:
            return self.device.allocate(size, stream=stream)
        except (_driver_error(), RuntimeError) as error:
            if _FAULTS.search(str(error)):
                raise
            remedy = "Free some arrays, or use smaller ones."
            raise LaunchError(f"the GPU has no room for {size} bytes: {error}", remedy) from None

    def sync(self) -> None:
        call("cuCtxSynchronize")

    def wait(self, work: Any) -> None:
        """Waits for a stream, an event or this GPU, and raises any fault."""
        with self.active():
            try:
                work.sync()
            finally:
                for check in self.fault_checks:
                    check()


opened: dict[int, Gpu] = {}


def gpu_holding(address: int) -> Gpu:
    gpu = open_gpu()
    if not address:
        return gpu
    attribute = bindings().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    with gpu.active():
        return open_gpu(int(call("cuPointerGetAttribute", attribute, address)[0]))


def open_gpu(ordinal: int | None = None) -> Gpu:
    """With no number, the thread's current GPU."""
    ordinal = core().Device().device_id if ordinal is None else ordinal
    return opened.get(ordinal) or opened.setdefault(ordinal, Gpu(ordinal))

"""The devices that kernels run on: the GPUs, or else the CPU as device 0."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lanewise.errors import Error
from lanewise.ir.nodes import ANY_BLOCK, MAX_BLOCK_THREADS, MAX_GRID
from lanewise.runtime.nvidia import driver
from lanewise.runtime.options import current_options
from lanewise.runtime.streams import synchronize

_CPU_CAPABILITY = (8, 0)
_CPU_ATTRIBUTES = {
    "MAX_THREADS_PER_BLOCK": MAX_BLOCK_THREADS,
    "MAX_THREADS_PER_MULTIPROCESSOR": MAX_BLOCK_THREADS,
    "MAX_THREADS_PER_MULTI_PROCESSOR": MAX_BLOCK_THREADS,
    "MAX_SHARED_MEMORY_PER_BLOCK": 48 << 10,
    "TOTAL_CONSTANT_MEMORY": 64 << 10,
    "MULTIPROCESSOR_COUNT": os.cpu_count() or 1,
    "COOPERATIVE_LAUNCH": 1,
    **{f"MAX_BLOCK_DIM_{axis}": limit for axis, limit in zip("XYZ", ANY_BLOCK, strict=True)},
    **{f"MAX_GRID_DIM_{axis}": limit for axis, limit in zip("XYZ", MAX_GRID, strict=True)},
}


class MemoryInfo(NamedTuple):
    free: int
    total: int


@dataclass(frozen=True)
class Device:
    """Also stands for its context. Within a `with`, it is the current device."""

    id: int
    is_gpu: bool
    _outer: list[Device] = field(default_factory=list, compare=False, repr=False)

    supports_float16 = True
    supports_bfloat16 = False

    @property
    def device(self) -> Device:
        return self

    @property
    def deallocations(self) -> list[object]:
        """Those that are put off, which programs `clear` to get memory back. Here none ever is."""
        return []

    @property
    def name(self) -> str:
        return str(self._gpu.device.name) if self.is_gpu else f"CPU ({platform.machine()})"

    @property
    def compute_capability(self) -> tuple[int, ...]:
        return tuple(self._gpu.device.compute_capability) if self.is_gpu else _CPU_CAPABILITY

    @property
    def _gpu(self) -> driver.Gpu:
        return driver.open_gpu(self.id)

    def __getattr__(self, name: str) -> int:
        """The driver's attributes, such as `MULTIPROCESSOR_COUNT`."""
        if name.isupper() and self.is_gpu:
            attribute = getattr(driver.bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(driver.call("cuDeviceGetAttribute", attribute, self.id)[0])
        known = _CPU_ATTRIBUTES | {"WARP_SIZE": current_options().warp_size}
        if name not in known:
            raise AttributeError(f"the device has no attribute `{name}`")
        return known[name]

    def get_memory_info(self) -> MemoryInfo:
        if self.is_gpu:
            with self._gpu.active():
                return MemoryInfo(*driver.call("cuMemGetInfo"))
        pages = (os.sysconf(name) for name in ("SC_AVPHYS_PAGES", "SC_PHYS_PAGES"))
        return MemoryInfo(*(count * os.sysconf("SC_PAGE_SIZE") for count in pages))

    def synchronize(self) -> None:
        synchronize()

    reset = synchronize

    def __enter__(self) -> Device:
        self._outer.append(get_current_device())
        return select_device(self.id)

    def __exit__(self, *exception: object) -> None:
        select_device(self._outer.pop().id)


def list_devices() -> list[Device]:
    if not driver.prefers_gpu(current_options()):
        return [Device(0, is_gpu=False)]
    driver.open_gpu()
    return [Device(number, is_gpu=True) for number in range(*driver.call("cuDeviceGetCount"))]


def get_current_device() -> Device:
    on_gpu = driver.prefers_gpu(current_options())
    return Device(driver.open_gpu().ordinal if on_gpu else 0, on_gpu)


def select_device(device_id: int | None) -> Device:
    """None, which PyTorch gives as the index of the CPU, is the first."""
    devices = list_devices()
    if not 0 <= (device_id or 0) < len(devices):
        raise Error(f"there is no device {device_id}", f"Use a number below {len(devices)}.")
    device = devices[device_id or 0]
    if device.is_gpu:
        driver.open_gpu(device.id).device.set_current()
    return device


def current_context(devnum: int | None = None) -> Device:
    return get_current_device() if devnum is None else select_device(devnum)


class _Devices(Sequence[Device]):
    def __len__(self) -> int:
        return len(list_devices())

    def __getitem__(self, index: Any) -> Any:
        return list_devices()[index]

    @property
    def current(self) -> Device:
        return get_current_device()


gpus = _Devices()


def detect() -> bool:
    """Prints the devices."""
    for device in list_devices():
        print(f"{device.id}: {device.name}, compute capability {device.compute_capability}")
    return True


def is_available() -> bool:
    """Kernels can always run, on the CPU if nowhere else."""
    return True


def is_bfloat16_supported() -> bool:
    """Python kernels have no such type."""
    return False


@contextmanager
def defer_cleanup() -> Iterator[None]:
    """Freeing an array never waits for a kernel, so there is nothing to put off."""
    yield

"""Under `lanewise run`: sends every launch of Triton's to Lanewise."""

from __future__ import annotations

import os
import time
from types import SimpleNamespace
from typing import Any

from lanewise.runtime.triton import internals
from lanewise.runtime.triton.kernels import Launch, Runner, time_on_cpu


def take_over() -> None:
    internals.redirect_launches(_run, _CpuDriver())


def _run(jitted: Any, /, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
    if "lanewise" not in vars(jitted):
        jitted.lanewise = Runner(jitted)
    if warmup:
        return jitted.lanewise.warmup(*arguments, grid=grid, **keywords)
    return Launch(jitted.lanewise, grid)(*arguments, **keywords)


class _Event:
    """CUDA's, for work that is done by the time that its launch returns."""

    def __init__(self, enable_timing: bool = True) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: _Event) -> float:
        return 1000 * (end.seconds - self.seconds)


class _CpuDriver:
    """Answers what programs, the autotuner and `do_bench` ask of Triton's driver."""

    def __init__(self) -> None:
        # With a handle's own figures, these come to a few programs for each core.
        properties = {
            "multiprocessor_count": os.cpu_count() or 1,
            "max_num_regs": 2048,
            "max_shared_mem": 8,
            "max_threads_per_sm": 2048,
            "warpSize": internals.CPU_TARGET.warp_size,
        }
        self.utils = SimpleNamespace(get_device_properties=lambda device: properties.copy())

    def get_current_target(self) -> Any:
        return internals.CPU_TARGET

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_benchmarker(self) -> Any:
        return time_on_cpu

    def get_device_interface(self) -> Any:
        return SimpleNamespace(Event=_Event, synchronize=lambda: None)

    def get_empty_cache_for_benchmark(self) -> None:
        """The CPU's caches are left warm."""

    def clear_cache(self, cache: None) -> None:
        """See `get_empty_cache_for_benchmark`."""

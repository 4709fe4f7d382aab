"""The OpenCL runtimes, each in a process of its own, since each brings its own LLVM and threads."""

from __future__ import annotations

import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

from benchmarks.cpu.timing import least, per_call
from benchmarks.workloads import ALL_CASES
from benchmarks.workloads.cases import Array

# Intel's wheel registers itself nowhere.
INTEL_LIBRARY = Path(sys.prefix, "lib", "libintelocl.so")


def start(name: str, vendors: Path) -> ProcessPoolExecutor:
    """Submit the functions below to it."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, _configure, (name, vendors))


def _configure(name: str, vendors: Path) -> None:
    os.environ.update(LANEWISE_PEER=name, OCL_ICD_VENDORS=str(vendors), POCL_AFFINITY="1")
    os.environ.update(PYOPENCL_NO_CACHE="1", POCL_KERNEL_CACHE="0")
    # Intel's compiler logs each kernel that it vectorized, which pyopencl takes for a warning.
    warnings.filterwarnings("ignore", "Non-empty compiler output")


@cache
def _runtime():
    from benchmarks import opencl_peer  # The loader reads the environment as it is imported.

    return opencl_peer, opencl_peer.Runtime(os.environ["LANEWISE_PEER"])


def describe() -> str:
    device = _runtime()[1].device
    return f"{device.platform.name} {device.driver_version} on {device.name.strip()}"


def run_time(name: str, size: int, expected: tuple[Array, ...], repeat: int) -> float:
    """The runtime's own event time, for the fastest of its correct spellings."""
    (peer, runtime), case, times = _runtime(), ALL_CASES[name], [float("inf")]
    for options in peer.spellings(case, runtime):
        arguments = case.arguments(size)
        kernel = runtime.build(case, options)
        launch = peer.Launch(runtime, kernel, case.grid(size), case.block, arguments)
        first = launch.run()
        launch.synchronize()
        if case.accepts(arguments, expected):
            # A spelling that is far behind is not worth its repeats.
            times.append(least(launch.run, repeat if first < 4 * min(times) else 1))
    return min(times)


def first_result_time(name: str) -> float:
    """From source to the end of a small launch, as some runtimes compile only then."""
    (peer, runtime), case = _runtime(), ALL_CASES[name]
    arguments, start = case.arguments(case.small), time.perf_counter()
    kernel = runtime.build(case, peer.Options(global_id=True))
    peer.Launch(runtime, kernel, case.grid(case.small), case.block, arguments).run()
    return time.perf_counter() - start


def launch_time(name: str, size: int) -> float:
    """Of a launch and the wait for it, with the arguments already set."""
    (peer, runtime), case = _runtime(), ALL_CASES[name]
    kernel = runtime.build(case, peer.Options(global_id=True))
    launch = peer.Launch(runtime, kernel, case.grid(size), case.block, case.arguments(size))
    return per_call(launch.run_untimed)

"""Times the workloads on Lanewise and on Intel's OpenCL runtime, side by side.

Each figure is the least of several launches, after a first one whose result is checked. Ours is the
wall time of the call from Python. The peer's is its own event time, for the best of its spellings.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

# The loader reads this as it starts, and Intel's wheel registers itself nowhere.
os.environ.setdefault("OCL_ICD_VENDORS", str(Path(sys.prefix, "lib", "libintelocl.so")))

from benchmarks import opencl_peer
from benchmarks.workloads import python_kernels
from benchmarks.workloads.cases import BY_NAME, Array, Case

# Long enough for the other side's threads to stop spinning.
SETTLE_SECONDS = 0.2


def least(run: Callable[[], float], repeat: int) -> float:
    time.sleep(SETTLE_SECONDS)
    return min(run() for _ in range(repeat))


def time_ours(case: Case, size: int, expected: tuple[Array, ...], repeat: int) -> float:
    launch = getattr(python_kernels, case.name)[case.grid(size), case.block]
    arguments = case.arguments(size)

    def run() -> float:
        start = time.perf_counter()
        launch(*arguments)
        return time.perf_counter() - start

    run()
    if not case.accepts(arguments, expected):
        sys.exit(f"{case.name}: Lanewise gave a wrong result")
    return least(run, repeat)


def time_peer(
    runtime: opencl_peer.Runtime, case: Case, size: int, expected: tuple[Array, ...], repeat: int
) -> float:
    times = []
    for emulate in (False, True) if "__shfl" in case.source.read_text() else (False,):
        for global_id in False, True:
            arguments = case.arguments(size)
            kernel = runtime.build(case, opencl_peer.Options(emulate, global_id))
            launch = opencl_peer.Launch(runtime, kernel, case.grid(size), case.block, arguments)
            launch.run()
            launch.synchronize()
            if case.accepts(arguments, expected):
                times.append(least(launch.run, repeat))
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="case", help="default: all")
    parser.add_argument("--size", choices=("small", "large"), default="large")
    parser.add_argument("--repeat", type=int, default=10)
    options = parser.parse_intermixed_args()
    if unknown := set(options.cases) - set(BY_NAME):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    runtime = opencl_peer.Runtime("intel")
    print(f"{runtime.device.name.strip()}, Intel OpenCL {runtime.device.driver_version}")
    print(f"{'kernel':16}{'Intel, ms':>12}{'Lanewise, ms':>14}{'speedup':>9}")
    ratios = []
    for case in map(BY_NAME.__getitem__, options.cases or BY_NAME):
        size = getattr(case, options.size)
        expected = case.reference(*case.arguments(size))
        peer = time_peer(runtime, case, size, expected, options.repeat)
        ours = time_ours(case, size, expected, options.repeat)
        ratios.append(peer / ours)
        print(f"{case.name:16}{peer * 1e3:12.3f}{ours * 1e3:14.3f}{ratios[-1]:8.2f}x", flush=True)
    print(f"{'geometric mean':42}{statistics.geometric_mean(ratios):8.2f}x")


if __name__ == "__main__":
    main()

"""Times checked launches of the workloads against plain ones, and against Numba's simulator.

Each figure is the least wall time of several launches, after one that compiles. A plain launch uses
every core, and a checked one uses one. The simulator is too slow for the large size, and has no
warp operations. Shadow memory is the most that a checked launch allocates, touched or not.
"""

from __future__ import annotations

import argparse
import os
import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from types import FunctionType

import numpy as np

import lanewise
from benchmarks.workloads import python_kernels
from benchmarks.workloads.cases import BY_NAME, Case


def least(run: Callable[[], object], repeat: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return min(once() for _ in range(repeat))


def prepared(kernel: object, case: Case, size: int) -> partial[None]:
    """A launch that has been run once, with the right result."""
    arguments = case.arguments(size)
    expected = case.reference(*arguments)
    run = partial(kernel[case.grid(size), case.block], *arguments)
    run()
    if not case.accepts(arguments, expected):
        raise SystemExit(f"{case.name}: wrong result")
    return run


def against_plain(case: Case, kernel: object, repeat: int) -> float:
    run = prepared(kernel, case, case.large)
    plain = least(run, 5 * repeat)
    with lanewise.options(check=True):
        run()
        checked = least(run, repeat)
        tracemalloc.start()
        run()
        shadow = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    buffers = sum(x.nbytes for x in run.args if isinstance(x, np.ndarray))
    print(
        f"{case.name:16}{plain * 1e3:10.2f}{checked * 1e3:12.1f}{checked / plain:8.1f}x"
        f"{buffers / 1e6:13.1f}{shadow / 1e6:12.1f}",
        flush=True,
    )
    return checked / plain


def against_simulator(case: Case, kernel: object, repeat: int) -> float:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    from numba import cuda

    names = vars(python_kernels) | {"cuda": cuda, "float32": np.float32, "uint32": np.uint32}
    function = FunctionType(getattr(python_kernels, case.name).py_func.__code__, names)
    launch = cuda.jit(function)[case.grid(case.small), case.block]
    simulated = least(partial(launch, *case.arguments(case.small)), 1)
    with lanewise.options(check=True):
        checked = least(prepared(kernel, case, case.small), 3 * repeat)
    print(
        f"{case.name:16}{simulated * 1e3:14.0f}{checked * 1e3:12.2f}{simulated / checked:8.0f}x",
        flush=True,
    )
    return simulated / checked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="case", help="default: all")
    parser.add_argument("--simulator", action="store_true", help="compare with the simulator")
    parser.add_argument("--cuda", action="store_true", help="use the CUDA C++ versions")
    parser.add_argument("--repeat", type=int, default=2)
    options = parser.parse_intermixed_args()
    if unknown := set(options.cases) - set(BY_NAME):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    cases = [BY_NAME[name] for name in options.cases or BY_NAME]
    if options.simulator:
        cases = [case for case in cases if "__shfl" not in case.source.read_text()]
        print(f"{'kernel':16}{'simulator, ms':>14}{'checked, ms':>12}{'faster':>9}")
    else:
        print(
            f"{'kernel':16}{'plain, ms':>10}{'checked, ms':>12}{'slower':>9}"
            f"{'buffers, MB':>13}{'shadow, MB':>12}"
        )
    compare, ratios = against_simulator if options.simulator else against_plain, []
    for case in cases:
        kernel = (
            lanewise.load(case.source)[case.entry]
            if options.cuda
            else getattr(python_kernels, case.name)
        )
        ratios.append(compare(case, kernel, options.repeat))
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()

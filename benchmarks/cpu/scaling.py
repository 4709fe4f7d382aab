"""Two cores against one, and a grid ten times the size."""

from __future__ import annotations

import resource
from collections.abc import Sequence

import lanewise
from benchmarks.cpu.timing import least, seconds
from benchmarks.workloads import ALL_CASES, kernel_of
from benchmarks.workloads.cases import Case

COMPUTE_BOUND = ("matmul_naive", "matmul_regtile", "mandelbrot", "nbody")
# At these sizes the grid grows with the size, a block's work does not, and no cache holds the data.
LINEAR = {"saxpy": 1 << 24, "reduce_tree": 1 << 25, "softmax": 1 << 13}


def _time(case: Case, size: int, repeat: int, threads: int = 2) -> tuple[float, int]:
    """Also gives the KiB of memory that the launches touched for the first time."""
    kernel, arguments = kernel_of(case, "Python"), case.arguments(size)
    with lanewise.options(threads=threads):
        launch = kernel[case.grid(size), case.block]
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        best = least(lambda: seconds(lambda: launch(*arguments)), repeat + 1)
    pages = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    return best, pages * resource.getpagesize() // 1024


def report(cases: Sequence[Case], repeat: int) -> None:
    names = [case.name for case in cases]
    print(f"{'kernel':16}{'1 core, ms':>14}{'2 cores, ms':>14}{'speedup':>10}")
    for case in (ALL_CASES[name] for name in COMPUTE_BOUND if name in names):
        one, two = (_time(case, case.large, repeat, threads)[0] for threads in (1, 2))
        print(f"{case.name:16}{one * 1e3:14.2f}{two * 1e3:14.2f}{one / two:9.2f}x", flush=True)
    print(
        f"\n{'kernel':16}{'grid, ms':>14}{'10 grids, ms':>14}{'ratio':>10}{'new memory, KiB':>18}"
    )
    for case in (ALL_CASES[name] for name in LINEAR if name in names):
        (once, _), (tenfold, grown) = (_time(case, n * LINEAR[case.name], repeat) for n in (1, 10))
        times = f"{once * 1e3:14.2f}{tenfold * 1e3:14.2f}"
        print(f"{case.name:16}{times}{tenfold / once:9.2f}x{grown:18}", flush=True)

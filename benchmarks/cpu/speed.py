"""Each kernel at its large size, beside the better of the OpenCL runtimes."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import Executor

from benchmarks.cpu import peers
from benchmarks.cpu.timing import least, seconds
from benchmarks.workloads import LANGUAGES, kernel_of
from benchmarks.workloads.cases import Array, Case


def our_time(case: Case, language: str, expected: tuple[Array, ...], repeat: int) -> float:
    """The wall time of the call. The result is checked once hot code has replaced the general."""
    launch = kernel_of(case, language)[case.grid(case.large), case.block]
    arguments = case.arguments(case.large)
    best = least(lambda: seconds(lambda: launch(*arguments)), repeat + 1)
    launch(*(arguments := case.arguments(case.large)))
    if not case.accepts(arguments, expected):
        sys.exit(f"{case.name}: Lanewise gave a wrong result for the {language} source")
    return best


def report(cases: Sequence[Case], runtimes: dict[str, Executor], repeat: int) -> None:
    columns = [f"{name}, ms" for name in (*runtimes, *LANGUAGES)] + [*LANGUAGES]
    print(f"{'kernel':16}" + "".join(f"{column:>12}" for column in columns))
    speedups = []
    for case in cases:
        expected = case.reference(*case.arguments(case.large))
        task = peers.run_time, case.name, case.large, expected, repeat
        theirs = [runtime.submit(*task).result() for runtime in runtimes.values()]
        ours = [our_time(case, language, expected, repeat) for language in LANGUAGES]
        speedups.append([min(theirs) / time for time in ours])
        times = "".join(f"{time * 1e3:12.2f}" for time in theirs + ours)
        print(f"{case.name:16}{times}{_ratios(speedups[-1])}", flush=True)
    indent = 16 + 12 * (len(columns) - len(LANGUAGES))
    for name, summary in ("geometric mean", statistics.geometric_mean), ("least", min):
        print(f"{name:{indent}}{_ratios(list(map(summary, zip(*speedups, strict=True))))}")


def _ratios(ratios: list[float]) -> str:
    return "".join(f"{ratio:11.2f}x" for ratio in ratios)

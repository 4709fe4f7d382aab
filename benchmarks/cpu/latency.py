"""The time to launch, to compile, and to get a first result in a fresh process."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.cpu import peers
from benchmarks.cpu.timing import per_call, seconds
from benchmarks.workloads import ALL_CASES, kernel_of
from benchmarks.workloads.cases import Case

_ONE_BLOCK = 256

_SAXPY = """
def saxpy(n, a, x, y):
    i = cuda.grid(1)
    if i < n:
        y[i] = a * x[i] + y[i]
"""
_FRESH = {
    "Lanewise, to a result": f"""
import numpy as np
from lanewise import cuda
{_SAXPY}
cuda.jit(saxpy)[4, 256](np.int32(1000), np.float32(2), *np.ones((2, 1000), np.float32))
""",
    "numba-cuda, to PTX": f"""
from numba import cuda, float32, int32
{_SAXPY}
cuda.compile_ptx(saxpy, (int32, float32, float32[::1], float32[::1]), cc=(8, 0))
""",
}


def _first_and_hot(case: Case) -> tuple[float, float]:
    """A fresh kernel's first small launch, and what its first large one costs over the next."""
    kernel = kernel_of(case, "Python")
    small, large = case.arguments(case.small), case.arguments(case.large)
    first = seconds(lambda: kernel[case.grid(case.small), case.block](*small))
    launch = kernel[case.grid(case.large), case.block]
    heating, *later = (seconds(lambda: launch(*large)) for _ in range(3))
    return first, heating - min(later)


def _fresh_process(source: str, script: Path) -> float:
    """With Python's bytecode cached, as it is for an installed package."""
    script.write_text(source)
    settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(script.parent)}
    run = partial(subprocess.check_call, [sys.executable, script], env=os.environ | settings)
    return min(seconds(run) for _ in range(3))


def report(cases: Sequence[Case], intel: Executor, script: Path) -> None:
    saxpy = ALL_CASES["saxpy"]
    launch, arguments = kernel_of(saxpy, "Python"), saxpy.arguments(_ONE_BLOCK)
    ours = per_call(lambda: launch[1, _ONE_BLOCK](*arguments))
    theirs = intel.submit(peers.launch_time, saxpy.name, _ONE_BLOCK).result()
    print(
        f"A repeated launch of one block: Intel {theirs * 1e6:.1f} µs, Lanewise {ours * 1e6:.1f} µs"
    )

    print(f"\n{'first result, ms':18}{'Intel':>10}{'Lanewise':>10}{'hot code':>10}")
    rows = []
    for case in cases:
        rows.append(
            (intel.submit(peers.first_result_time, case.name).result(), *_first_and_hot(case))
        )
        print(f"{case.name:18}" + "".join(f"{time * 1e3:10.0f}" for time in rows[-1]), flush=True)
    medians = map(statistics.median, zip(*rows, strict=True))
    print(f"{'median':18}" + "".join(f"{time * 1e3:10.0f}" for time in medians), end="\n\n")

    for name, source in _FRESH.items():
        if "numba" not in name or find_spec("numba_cuda"):
            print(f"A fresh process, {name}: {_fresh_process(source, script) * 1e3:.0f} ms")

"""Compile time for the CPU: against nvcc's on the same files, and against a kernel's size.

Times are CPU seconds. Ours are everything that is not nvcc's, so they include LLVM's.
"""

from __future__ import annotations

import argparse
import gc
import math
import resource
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

import lanewise
from benchmarks.cliffs.families import pairs
from benchmarks.workloads.cases import CASES

SIZES = (1_500, 6_000, 25_000)
"""In PTX instructions."""

# Each is one statement, which a kernel repeats with other constants.
SHAPES: dict[str, Callable[[int], str]] = {
    "arithmetic": lambda n: (
        f"a = a * b + {n}.5f; b = b * {n + 2}.25f - a; k = k * {2 * n + 3} ^ i;"
    ),
    "accesses": lambda n: f"y[i + {n * 64}] = a += x[i + {n * 32}] * b;",
    "branches": lambda n: f"if (a > {n}.5f) a += x[i + {n}]; else y[i + {n}] = a;",
    "loops": lambda n: f"for (int j = 0; j < count; ++j) a = a * b + x[i + j + {n}];",
    "barriers": lambda n: f"s[t] = a; __syncthreads(); a += s[t ^ {n % 63 + 1}]; __syncthreads();",
}
KERNEL = """
extern "C" __global__ void generated(const float* x, float* y, int count) {{
    __shared__ float s[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t, k = i;
    float a = x[i], b = y[i];
    {}
    y[i] = a + b + k;
}}"""

Launch = tuple[str, Any, Sequence[Any]]
"""A kernel's name, its grid and block, and its arguments."""


@dataclass
class Times:
    instructions: int = 0
    nvcc: float = 0.0
    ours: float = 0.0
    importing: float = 0.0
    """The part of ours that ends with unoptimized IR."""


@contextmanager
def timing(times: Times) -> Iterator[None]:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    nvcc, ours = children(), time.process_time()
    yield
    times.nvcc += children() - nvcc
    times.ours += time.process_time() - ours


def measure(source: str, launches: Sequence[Launch]) -> Times:
    times = Times()
    gc.collect()  # What the last kernel left is not this one's to pay for.
    with timing(times):
        module = lanewise.load(source=source)
    times.importing = times.ours
    for name, configuration, arguments in launches:
        kernel = module[name]
        times.instructions += len(kernel.function.instructions)

        def translate(*given: Any, untimed: Any = kernel.translate) -> Any:
            start = time.process_time()
            made = untimed(*given)
            times.importing += time.process_time() - start
            return made

        with timing(times), patch.object(kernel, "translate", translate):
            assert kernel[configuration].compile(*arguments).binary
    return times


def generated(shape: str, statements: int) -> Times:
    source = KERNEL.format("\n".join(map(SHAPES[shape], range(statements))))
    x, y = np.zeros((2, 64), np.float32)
    return measure(source, [("generated", (1, 64), (x, y, 1))])


def show(name: str, times: Times) -> None:
    print(
        f"{name:24}{times.instructions:13}{times.nvcc:8.2f}{times.ours:8.2f}{times.importing:10.2f}"
        f"{times.ours / times.nvcc:12.2f}{1e6 * times.ours / times.instructions:16.0f}",
        flush=True,
    )


def files() -> None:
    found = {
        case.name: (
            case.source.read_text(),
            [(case.entry, (case.grid(case.small), case.block), case.arguments(case.small))],
        )
        for case in CASES
    }
    for pair in (x for x in pairs("first") if x.language == "cuda"):
        launches = [(name, pair.configuration, pair.arguments()) for name in ("good", "cliff")]
        found[pair.path.stem] = pair.text, launches
    ratios = []
    for name, (source, launches) in found.items():
        show(name, times := measure(source, launches))
        ratios.append(times.ours / times.nvcc)
    print(f"Ours over nvcc's, median of {len(ratios)} files: {statistics.median(ratios):.2f}")


def growth(shape: str, sizes: Sequence[int]) -> None:
    each = (generated(shape, 128).instructions - generated(shape, 64).instructions) / 64
    rows = []
    for size in sizes:
        rows.append(generated(shape, math.ceil(size / each)))
        show(shape, rows[-1])
    logs = np.log([(row.instructions, row.ours, row.importing, row.nvcc) for row in rows])
    ours, importing, nvcc = np.polyfit(logs[:, 0], logs[:, 1:], 1)[0]
    print(f"Time grows as size^{ours:.2f} (importing {importing:.2f}, nvcc {nvcc:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of: files, {', '.join(SHAPES)} (default: all)")
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    given = parser.parse_args()
    if unknown := set(given.parts) - {"files", *SHAPES}:
        parser.error(f"no such part: {', '.join(unknown)}")
    generated("arithmetic", 1)  # The first compilation also starts LLVM.
    print(f"{'':24} instructions    nvcc    ours importing ours / nvcc µs / instruction")
    for part in given.parts or ["files", *SHAPES]:
        if part == "files":
            files()
        else:
            growth(part, given.sizes)


if __name__ == "__main__":
    main()

"""How much the process grows over many launches and many compiles. Needs Linux."""

from __future__ import annotations

import gc
import resource
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from lanewise import cuda

X = np.ones(1000)


def resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def adding(amount: int) -> Any:
    @cuda.jit
    def add(x, out):
        i = cuda.grid(1)
        if i < x.size:
            out[i] = x[i] + amount

    return add


def report(what: str, count: int, step: Callable[[int], object]) -> None:
    """As many steps again come first, to fill the caches that have a bound."""
    sizes = []
    for start in 0, count:
        for number in range(start, start + count):
            step(number)
        sizes.append(resident_bytes())
    print(f"{count:,} {what}: {(sizes[1] - sizes[0]) / 1024:.0f} KiB", flush=True)


def main() -> None:
    kernel = adding(1)
    report("launches", 100_000, lambda n: kernel[4 + n % 300, 256](X, np.empty_like(X)))
    report("compiles for the CPU", 1000, lambda n: adding(n)[4, 256](X, np.empty_like(X)))
    report(
        "compiles for sm_90", 1000, lambda n: adding(n)[4, 256].compile(X, X.copy(), target="sm_90")
    )


if __name__ == "__main__":
    main()

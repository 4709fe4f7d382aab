"""Times each feature of the languages, and each kind of argument, against Numba's CPU compiler."""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

import lanewise
from benchmarks.cpu.timing import least, per_call, seconds
from benchmarks.features import calls
from benchmarks.features.kernels import FEATURES, IN_C, Feature
from lanewise import cuda

SMALL, LARGE = 3_000, 3_000_000
BLOCK = 128


def _runners(feature: Feature, in_c: Callable[..., None], n: int) -> list[Callable[..., None]]:
    body, inlined = feature.body, numba.njit(inline="always")(feature.body)

    @numba.njit(parallel=n == LARGE, error_model="numpy")
    def on_numba(n, x, y):
        for i in numba.prange(n):
            inlined(np.int64(i), x, y)

    @cuda.jit
    def in_python(n, x, y):
        i = cuda.grid(1)
        if i < n:
            body(i, x, y)

    return [on_numba, in_python.forall(n, BLOCK), in_c.forall(n, BLOCK)]


def _times(feature: Feature, in_c: Callable[..., None], n: int) -> list[float]:
    """Numba's, then ours from Python and from C++. Our results must be the same as Numba's."""
    x, y = feature.arrays(np.random.default_rng(0), n)
    times, wanted = [], None
    for runner in _runners(feature, in_c, n):
        y[:] = 0
        (run := partial(runner, n, x, y))()
        wanted = y.copy() if wanted is None else wanted
        assert np.isclose(y, wanted, 1e-4, 1e-4 * (y.dtype.kind == "f")).mean() > 0.9999
        times.append(least(partial(seconds, run), 10) if n == LARGE else per_call(run, 400))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*FEATURES, "calls"])
    names, module, rows = parser.parse_args().names, lanewise.load(source=IN_C), []
    print(f"{'':18}" + f"{'Numba, µs':>12}{'Python':>8}{'CUDA':>8}" * 2)
    for name in filter(FEATURES.__contains__, names):
        print(f"{name:18}", end="")
        rows.append([])
        for n in SMALL, LARGE:
            theirs, *ours = _times(FEATURES[name], module[name], n)
            rows[-1] += [theirs / time for time in ours]
            print(f"{theirs * 1e6:12.1f}{rows[-1][-2]:7.2f}x{rows[-1][-1]:7.2f}x", end="")
        print(flush=True)
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    print("Geometric means:", *(f"{mean:.2f}x" for mean in means))
    if "calls" in names:
        calls.report()


if __name__ == "__main__":
    main()

"""Times the cliffs and the workloads on an NVIDIA GPU, beside the vendor's compiler.

Both sides are launched in the same way and timed with events, after their results are compared.
A cliff's own grid is too small to fill a GPU, so it is repeated along z, which its kernels ignore.
Its data then stays in the cache. The workloads run at their large size.
"""

from __future__ import annotations

import argparse
import math
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import lanewise
from benchmarks.cliffs import builds
from benchmarks.cliffs.builds import Build, Configuration
from benchmarks.cliffs.families import SETS, Pair, agree, pairs
from benchmarks.workloads.cases import BY_NAME
from lanewise import cuda
from lanewise.backend.gpu.code import EntryParameter, GpuCode, Interface
from lanewise.backend.nvidia import toolkit
from lanewise.runtime.arguments import plain
from lanewise.runtime.geometry import read_geometry
from lanewise.runtime.nvidia.driver import open_gpu
from lanewise.runtime.nvidia.loaded import LoadedOnGpu, target_of

LAUNCHES = 10

Maker = Callable[[Sequence[Any]], Build]


def _loaded(build: Build, block: Sequence[int]) -> LoadedOnGpu:
    cubin, used = toolkit.assemble(
        build.ptx, builds.TARGET, build.entry, -(-math.prod(block) // 32)
    )
    each = tuple(EntryParameter((n,)) for n in range(len(build.parameters)))
    code = GpuCode(
        builds.TARGET, build.ptx, cubin, used, Interface(build.entry, each, (), frozenset())
    )
    return LoadedOnGpu(code, open_gpu(), synchronous=False)


def _typed(build: Build) -> list[Any]:
    """Python's numbers take the types of the entry's parameters."""
    parameters = lanewise.load(source=build.ptx)[build.entry].parameters
    pairs = zip(parameters, build.parameters, strict=True)
    return [c.convert(x) if isinstance(x, int | float) else x for c, x in pairs]


def milliseconds(
    make: Maker, configuration: Configuration, arguments: Sequence[Any], threads: int, repeat: int
) -> float:
    """The least time of a launch of so many threads. First, a plain one fills the arguments."""
    build, geometry = make(arguments), read_geometry(configuration)
    loaded, given = _loaded(build, geometry.block), _typed(build)
    copies = {id(x): (x, cuda.to_device(x)) for x in given if isinstance(x, np.ndarray)}
    passed = [plain(copies[id(x)][1], "") if id(x) in copies else x for x in given]
    loaded.launch(geometry, passed)
    for array, copy in copies.values():
        copy.copy_to_host(array)
    layers = -(-threads // math.prod(geometry.grid + geometry.block))
    if geometry.grid[2] == 1:
        geometry = geometry._replace(grid=(*geometry.grid[:2], min(max(layers, 1), 65535)))
    launch = loaded.launch(geometry, passed)

    def timed() -> float:
        start, end = cuda.event(), cuda.event()
        start.record()
        for _ in range(LAUNCHES):
            launch()
        end.record()
        return start.elapsed_time(end) / LAUNCHES

    return min(timed() for _ in range(repeat))


def _by_vendor(pair: Pair, spelling: str) -> Maker:
    if pair.language == "cuda":
        return partial(builds.by_nvcc, pair.text, spelling)
    return partial(builds.by_numba, pair.kernel(spelling))


def time_pairs(chosen: Sequence[Pair], threads: int, repeat: int) -> list[str]:
    print(
        f"\n{'ms':34}{'its good':>10}{'its cliff':>10}{'our good':>10}{'our cliff':>10}{'gain':>7}"
    )
    gains: dict[str, list[float]] = {}
    wrong = []
    for pair in chosen:
        makers = [_by_vendor(pair, x) for x in ("good", "cliff")]
        makers += [
            partial(builds.by_lanewise, pair.kernel(x), pair.configuration)
            for x in ("good", "cliff")
        ]
        runs = {make: pair.arguments() for make in makers}
        times = [
            milliseconds(make, pair.configuration, x, threads, repeat) for make, x in runs.items()
        ]
        wrong += [pair.name] * (not all(agree(runs[makers[0]], x) for x in runs.values()))
        gains.setdefault(pair.language, []).append(times[1] / times[3])
        print(f"{pair.name:34}{''.join(f'{x:10.4f}' for x in times)}{times[1] / times[3]:7.2f}")
    for language, ratios in gains.items():
        print(f"{f'{language}, geometric mean':74}{statistics.geometric_mean(ratios):7.2f}")
    return wrong


def time_workloads(names: Sequence[str], repeat: int) -> list[str]:
    print(f"\n{'ms':34}{'nvcc':>10}{'ours':>10}{'gain':>7}")
    wrong = []
    for case in map(BY_NAME.get, names):
        configuration, times = (case.grid(case.large), case.block), []
        expected = case.reference(*case.arguments(case.large))
        ours = partial(builds.by_lanewise, lanewise.load(case.source)[case.entry], configuration)
        for make in partial(builds.by_nvcc, case.source.read_text(), case.entry), ours:
            arguments = case.arguments(case.large)
            times.append(milliseconds(make, configuration, arguments, 0, repeat))
            wrong += [case.name] * (not case.accepts(arguments, expected))
        print(f"{case.name:34}{times[0]:10.4f}{times[1]:10.4f}{times[0] / times[1]:7.2f}")
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help="the start of a kernel's name")
    parser.add_argument("--set", choices=SETS, default="first", help="the set of cliffs")
    parser.add_argument("--threads", type=int, default=1 << 25, help="to repeat a cliff up to")
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_intermixed_args()
    try:
        gpu = open_gpu()
    except lanewise.LaunchError as error:
        print(f"Nothing was timed: {error.problem}.")
        return
    builds.TARGET = target_of(gpu)
    print(f"{gpu.device.name}, {builds.versions()}")
    with lanewise.options(device="gpu"):
        wrong = time_pairs(pairs(options.set, options.names), options.threads, options.repeat)
        starts = tuple(options.names) or ("",)
        wrong += time_workloads([x for x in BY_NAME if x.startswith(starts)], options.repeat)
    if wrong:
        sys.exit(f"Wrong results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()

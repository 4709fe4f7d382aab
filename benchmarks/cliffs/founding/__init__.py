"""A guard that entails its loop's condition, a shuffle's unused predicate, and thread bounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lanewise
from benchmarks.cliffs import builds
from benchmarks.cliffs.builds import Build, Configuration
from benchmarks.cliffs.families import random_array
from examples import sgemm_bounds

_SGEMM = (2, 2), (16, 16)
_MATRICES = (256, 64), (64, 256), (256, 256)
_SPELLINGS = "from_zero", "thread_bounds"


class Case(NamedTuple):
    name: str
    source: str
    by_vendor: Callable[[Sequence[Any]], Build]
    kernel: Callable[[], Any]
    configuration: Configuration
    arguments: Callable[[], Sequence[Any]]


def _arguments(*given: tuple[int, ...] | int) -> list[Any]:
    random = np.random.default_rng(0)
    return [random_array(random, "f32", x) if isinstance(x, tuple) else x for x in given]


def _in_cuda(
    file: str, entries: Sequence[str], configuration: Configuration, *given: Any
) -> Iterator[Case]:
    path = Path(__file__).with_name(f"{file}.cu")
    for entry in entries:
        yield Case(
            f"founding/{entry}",
            path.read_text(),
            partial(builds.by_nvcc, path.read_text(), entry),
            lambda entry=entry: lanewise.load(path)[entry],
            configuration,
            partial(_arguments, *given),
        )


def cases() -> Iterator[Case]:
    loops = "guarded", "entailed", "strided"
    yield from _in_cuda("guarded_loop", loops, ((4,), (256,)), (4, 100000), (4, 256))
    yield from _in_cuda("shuffle_sum", ("warp_sum", "warp_scan"), ((64,), (32,)), (2048,))
    yield from _in_cuda("sgemm_bounds", _SPELLINGS, _SGEMM, *_MATRICES, 256, 64)
    source = Path(sgemm_bounds.__file__).read_text()
    for name in _SPELLINGS:
        yield Case(
            f"founding/{name}.py",
            source,
            partial(builds.by_numba, getattr(sgemm_bounds, name)),
            partial(getattr, sgemm_bounds, name),
            _SGEMM,
            partial(_arguments, *_MATRICES),
        )

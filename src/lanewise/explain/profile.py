"""Where a kernel's work goes, whether that was counted or estimated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lanewise.errors import Location
from lanewise.explain.requests import Requests
from lanewise.runtime.gpu_weights import Cost


@dataclass(frozen=True, eq=False)
class Sample:
    """What one instruction did."""

    location: Location
    cost: Cost
    runs: float
    """How many times a warp ran it."""
    active: float
    """The share of those warps' lanes that took part."""
    work: float
    requests: Requests | None = None


class Line(NamedTuple):
    """The counters of a source line. One that does not apply to it is None."""

    work: float
    active: float
    sectors: float | None
    """For each request to global memory."""
    bank_conflicts: float | None
    """The further turns that each request to shared memory takes."""
    collisions: float | None
    """The lanes of each atomic that must wait for another lane."""


@dataclass(frozen=True)
class Profile:
    samples: list[Sample]

    @cached_property
    def work(self) -> float:
        return sum(sample.work for sample in self.samples)

    @cached_property
    def by_line(self) -> dict[Location, list[Sample]]:
        found = defaultdict(list)
        for sample in self.samples:
            found[sample.location].append(sample)
        return dict(found)

    @cached_property
    def lines(self) -> dict[Location, Line]:
        return {location: _line(samples) for location, samples in sorted(self.by_line.items())}

    def share(self, samples: Iterable[Sample]) -> float:
        return sum(sample.work for sample in samples) / (self.work or 1)

    def share_at(self, *locations: Location) -> float:
        return self.share(x for location in locations for x in self.by_line.get(location, ()))

    def costing(self, *costs: Cost) -> Profile:
        return Profile([sample for sample in self.samples if sample.cost in costs])

    def hottest(self) -> Location | None:
        return max(self.by_line, key=self.share_at, default=None)


def accesses(samples: Iterable[Sample], space: str | None = None) -> list[tuple[float, Requests]]:
    """Each with the number of its runs."""
    found = ((x.runs, x.requests) for x in samples if x.requests)
    return [(runs, requests) for runs, requests in found if space in (None, requests.space)]


def mean(weighted: list[tuple[float, Requests]], figure: Callable[[Requests], float]) -> float:
    return sum(runs * figure(x) for runs, x in weighted) / sum(runs for runs, _ in weighted)


def _line(samples: list[Sample]) -> Line:
    runs = sum(sample.runs for sample in samples)
    in_global, in_shared = accesses(samples, "global"), accesses(samples, "shared")
    atomics = [(n, requests) for n, requests in accesses(samples) if requests.is_atomic]
    return Line(
        sum(sample.work for sample in samples),
        sum(sample.runs * sample.active for sample in samples) / runs,
        mean(in_global, lambda x: x.sectors) if in_global else None,
        mean(in_shared, lambda x: x.ways - 1) if in_shared else None,
        mean(atomics, lambda x: x.collisions) if atomics else None,
    )

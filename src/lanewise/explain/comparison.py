"""Why one spelling of a kernel is slower than another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lanewise.explain.ranking import is_routine
from lanewise.explain.reports import Figures, Note, Report
from lanewise.runtime.gpu_weights import Cost

_SAME = 1.03
_NOTICEABLE = 0.02


class Difference(NamedTuple):
    """In the work of one class of instructions."""

    compiler: str
    cost: Cost
    first: float
    second: float


@dataclass(frozen=True)
class Comparison:
    first: Report
    second: Report

    @property
    def both(self) -> tuple[Report, Report]:
        return self.first, self.second

    @property
    def pairs(self) -> list[tuple[Figures, Figures]]:
        """For each compiler that has built both, with ours last."""
        theirs = {x.compiler: x for x in self.second.figures}
        return [(x, theirs[x.compiler]) for x in self.first.figures if x.compiler in theirs]

    @property
    def is_same_code(self) -> bool:
        return bool(self.first.code) and self.first.code == self.second.code

    @property
    def verdicts(self) -> list[str]:
        return [f"Under {a.compiler}, {self._verdict(a, b)}." for a, b in self.pairs]

    @property
    def reasons(self) -> list[tuple[Report, Note]]:
        """The remarks that the slower kernel has and the other lacks, the weightiest first."""
        ratios = [a.work_over(b) or 1 for a, b in self.pairs]
        is_slower = max(ratios) >= _SAME, min(ratios) <= 1 / _SAME
        faster = [
            x for x, slower in zip(self.both, is_slower, strict=True) if any(is_slower) > slower
        ]
        found = [
            (own, note)
            for own, other in (self.both, self.both[::-1])
            for note in own.remarks
            + [x for x in own.minor_remarks if x.fixed and not is_routine(x)]
            if not any(_alike(note, x) for x in other.remarks + other.minor_remarks)
            if not (note.fixed and note.kind != "lanes" and any(own is x for x in faster))
        ]
        return sorted(found, key=lambda reason: -reason[1].share)

    @property
    def differences(self) -> list[Difference]:
        found = []
        for a, b in self.pairs:
            if a.counted and b.counted:
                least = _NOTICEABLE * max(a.counted.work, b.counted.work)
                rows = (
                    Difference(a.compiler, x, a.counted.costing(x).work, b.counted.costing(x).work)
                    for x in Cost
                )
                wide = [x for x in rows if abs(x.first - x.second) > least]
                found += sorted(wide, key=lambda x: -abs(x.first - x.second))
        return found

    def _verdict(self, a: Figures, b: Figures) -> str:
        if a is self.first.ours and self.is_same_code:
            return "the two are the same code"
        names, ratio = [f"`{x.name}`" for x in (self.first, self.second)], a.work_over(b)
        facts = []
        if ratio and max(ratio, 1 / ratio) >= _SAME:
            more, less = names if ratio > 1 else names[::-1]
            about = "does" if a.counted else "is estimated to do"
            facts.append(f"{more} {about} {max(ratio, 1 / ratio):.2f} times the work of {less}")
        elif ratio:
            facts.append(f"the two {'' if a.counted else 'are estimated to '}do the same work")
        for name, own, other in zip(names, (a, b), (b, a), strict=True):
            used, others = own.resources, other.resources
            if used.stack_bytes > others.stack_bytes:
                facts.append(f"{name} takes {used.stack_bytes} bytes of stack")
            if used.occupancy and others.occupancy and used.occupancy < others.occupancy:
                shares = f"{used.occupancy:.0%} against {others.occupancy:.0%}"
                facts.append(f"{name} has an occupancy of {shares}")
        return ", and ".join(facts) or "neither takes more stack or has a lower occupancy"


def _alike(a: Note, b: Note) -> bool:
    """A cost that is far smaller in one kernel still tells the two apart. So may a warp's lanes."""
    is_same = (a.kind, a.fixed) == (b.kind, b.fixed) and a.kind != "lanes"
    return is_same and (a.fixed or b.share >= a.share / 2)


def compare(first: Report, second: Report) -> Comparison:
    return Comparison(first, second)

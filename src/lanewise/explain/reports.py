"""What `explain` finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.backend.resources import Resources
from lanewise.errors import Location, Remark
from lanewise.explain.profile import Profile
from lanewise.ir.nodes import Kernel
from lanewise.runtime.geometry import Geometry


@dataclass(frozen=True)
class Note(Remark):
    """A remark whose message gives the cause, and then the remedy or the same fix by hand."""

    share: float = 0
    """Roughly how much of the kernel's cost it accounts for, or did before it was fixed."""
    also: tuple[Location, ...] = ()
    """The other lines of which the same is true."""

    @property
    def location(self) -> Location:
        return Location(self.file, self.line)


class Stage(NamedTuple):
    name: str
    """Of the pass that left the kernel like this."""
    kernel: Kernel


@dataclass(frozen=True)
class Figures:
    """Of one compiler's code."""

    compiler: str
    resources: Resources
    counted: Profile | None = None
    estimated_work: float | None = None
    """That of one warp, for assumed arguments. It serves only in ratios."""

    @property
    def work(self) -> float | None:
        return self.counted.work if self.counted else None

    def work_over(self, other: Figures) -> float | None:
        if self.work and other.work:
            return self.work / other.work
        if self.estimated_work and other.estimated_work:
            return self.estimated_work / other.estimated_work
        return None


@dataclass(frozen=True)
class Report:
    name: str
    location: Location
    target: str
    geometry: Geometry
    is_launch: bool
    """If not, the grid and the arguments are assumed."""
    remarks: list[Note]
    """What still costs, and then what was fixed, each with the costliest first."""
    minor_remarks: list[Note] = field(repr=False)
    """Routine fixes, and whatever makes little difference."""
    ours: Figures
    vendor: Figures | None
    profile: Profile = field(repr=False)
    """Our code's counters, or else an estimate."""
    counted_blocks: int
    caveats: list[str]
    """What was assumed, and why any figure is missing."""
    stages: list[Stage] = field(repr=False)
    code: str = field(repr=False)
    """The optimized IR without its name, by which two spellings are the same."""

    @property
    def figures(self) -> list[Figures]:
        return [self.vendor, self.ours] if self.vendor else [self.ours]

    @property
    def costs(self) -> list[Note]:
        return [note for note in self.remarks if not note.fixed]

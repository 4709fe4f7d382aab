"""The analyses, with spreads as this back end's emitters will see them."""

from __future__ import annotations

from functools import cached_property

from lanewise.analysis.known import Known
from lanewise.analysis.uniformity import SingleLane, Uniformity
from lanewise.backend.cpu.loose import loose_indices


class KnownOnCpu(Known):
    @cached_property
    def uniformity(self) -> Uniformity:
        if self.kernel.warp_size == 1:
            return SingleLane(self.kernel, self.ranges)
        return Uniformity(self.kernel, self.ranges, loose_indices(self))

"""The analyses, with spreads as this back end's emitters will see them."""

from __future__ import annotations

from functools import cached_property

from lanewise.analysis.known import Known
from lanewise.analysis.uniformity import SingleLane, Uniformity
from lanewise.backend.cpu.loose import Looseness


class KnownOnCpu(Known):
    @cached_property
    def looseness(self) -> Looseness:
        return Looseness(self)

    @cached_property
    def uniformity(self) -> Uniformity:
        if self.kernel.warp_size == 1:
            return SingleLane(self.kernel, self.ranges)
        while True:
            spreads = Uniformity(self.kernel, self.ranges, self.looseness.indices)
            if not self.looseness.give_up_untestable(spreads):
                return spreads

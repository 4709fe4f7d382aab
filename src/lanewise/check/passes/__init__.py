"""Adds the checker's probes to a kernel's unoptimized IR, whatever its language.

Legal: probes write only the checker's own memory, and a warp operation that is added stands right
before one of the kernel's, with the same mask.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.check.passes.alignment import probe_alignment
from lanewise.check.passes.meetings import probe_meetings
from lanewise.check.passes.places import Layout, Places
from lanewise.check.passes.probes import Probes
from lanewise.check.passes.races import probe_races
from lanewise.check.passes.undefined import follow_undefined_values
from lanewise.check.sites import Site
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import Argument
from lanewise.passes.launch_facts import Fact


class Plan(NamedTuple):
    """What a launch of the instrumented kernel needs to know."""

    sites: list[Site]
    layout: Layout


def instrument(kernel: Kernel, types: Sequence[Argument], facts: Sequence[Fact]) -> Plan:
    """The kernel then takes the arrays of `probes.Extra` after its own arguments."""
    probes = Probes(kernel, types)
    places = Places(probes, types, facts)
    probe_meetings(probes)
    follow_undefined_values(probes, places)
    probe_alignment(probes, places)
    probe_races(probes, places)
    probes.finish()
    return Plan(probes.sites, places.layout)

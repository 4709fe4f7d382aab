"""Remarks on what a kernel takes of a multiprocessor."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from lanewise.backend.nvidia import ARCHITECTURES
from lanewise.backend.resources import Resources
from lanewise.explain.evidence import Evidence, cost, fix
from lanewise.explain.reports import Note
from lanewise.runtime.geometry import Geometry

MAX_REGISTERS = 255
_NEAR = 0.1
"""A step is just missed if it takes no more than this share of the registers or shared memory."""
_ENOUGH = 0.5
"""More warps than this rarely make a kernel faster."""


def occupancy_at(target: str, geometry: Geometry, registers: int, shared_bytes: int) -> float:
    """`shared_bytes` are the static ones."""
    warps = -(-math.prod(geometry.block) // 32)
    return ARCHITECTURES[target].occupancy(warps, registers, shared_bytes + geometry.shared_bytes)


def in_launch(resources: Resources, target: str, geometry: Geometry) -> Resources:
    """With the launch's dynamic shared memory."""
    total = replace(resources, shared_bytes=resources.shared_bytes + geometry.shared_bytes)
    if target not in ARCHITECTURES or resources.registers is None:
        return total
    occupancy = occupancy_at(target, geometry, resources.registers, resources.shared_bytes)
    return replace(total, occupancy=occupancy)


def spills(e: Evidence) -> Iterator[Note]:
    used = e.ours.resources
    if used.spill_bytes:
        message = (
            f"more values are live at once than fit in {used.registers} registers, so"
            f" {used.spill_bytes} bytes spill to the stack. Keep less for each thread (a smaller"
            " tile, less unrolling), or allow more registers"
        )
        share = min(1, used.spill_bytes / (4 * (used.registers or 1)))
        yield cost(e.profile.hottest() or e.subject.location, "spill", message, share)


def missed_steps(e: Evidence) -> Iterator[Note]:
    subject, used = e.subject, e.ours.resources
    registers, shared, now = used.registers, used.shared_bytes, used.occupancy
    if subject.target not in ARCHITECTURES or not registers or not now:
        return
    if e.vendor and (theirs := e.vendor.resources).occupancy and theirs.occupancy < now:
        message = (
            f"{e.vendor.compiler} takes {theirs.registers} registers and {theirs.shared_bytes}"
            f" bytes of shared memory, for an occupancy of {theirs.occupancy:.0%}, now {now:.0%}"
        )
        if theirs.occupancy < _ENOUGH:
            yield fix(subject.location, "occupancy", message, 1 - theirs.occupancy / now)
    if now >= _ENOUGH:
        return

    def at(registers: int, shared: int) -> float:
        geometry = subject.geometry._replace(shared_bytes=0)
        return occupancy_at(subject.target, geometry, registers, shared)

    fewer = [(n, shared) for n in range(registers - 1, int(registers * (1 - _NEAR)) - 1, -1)]
    less = [(registers, n) for n in range(shared // 128 * 128, int(shared * (1 - _NEAR)), -128)]
    if step := next((x for x in fewer + less if at(*x) > now), None):
        if step in fewer:
            remedy = "Cap them with launch bounds or `max_registers`, if the spills are few"
            cause = f"the kernel takes {registers} registers, and with {step[0]}"
        else:
            remedy = "Trim a tile or its padding"
            cause = f"a block takes {shared} bytes of shared memory, and with {step[1]}"
        message = f"{cause} its occupancy would be {at(*step):.0%}, not {now:.0%}. {remedy}"
        yield cost(subject.location, "occupancy", message, (1 - now / at(*step)) / 2)


def ragged_blocks(e: Evidence) -> Iterator[Note]:
    threads = math.prod(e.subject.geometry.block)
    width = e.subject.stages[0].kernel.warp_size if e.subject.stages else 32
    idle = -threads % width
    if (share := idle / (threads + idle)) >= _NEAR:
        message = (
            f"a block of {threads} leaves {idle} lanes of its last warp idle."
            f" Make it a multiple of {width}"
        )
        yield cost(e.subject.location, "block", message, share)

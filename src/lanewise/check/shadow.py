"""Allocates what one checked launch needs. Pages that it never touches cost nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.backend.cpu.trace import ROWS, Log
from lanewise.check.passes import Plan
from lanewise.check.passes.places import Span, taint_scale
from lanewise.check.replay.state import Column, State, Word
from lanewise.check.sites import Event, Site
from lanewise.errors import LaunchError, Location
from lanewise.ir.arithmetic import Array
from lanewise.runtime.geometry import Geometry

MAX_FINDINGS = 64
MAX_CELLS = 2**32
_LOG_BYTES = 1 << 18
"""Small enough to stay in a core's own cache."""
_MAX_RELEASES = 1 << 22
_COWRITERS = 1 << 20


def _zeros(*shape: int) -> Array:
    return np.zeros(shape, np.int64)


class Shadow:
    def __init__(
        self, plan: Plan, geometry: Geometry, warp_size: int, arrays: Sequence[Array]
    ) -> None:
        """`arrays` are the array arguments, and then the exposed ones."""
        layout = plan.layout
        shared_cells, taint_bytes = layout.shared_cells, layout.taint_bytes
        if granule := layout.dynamic_granule:
            shared_cells += geometry.shared_bytes // granule + 1
            taint_bytes += (geometry.shared_bytes + granule) * taint_scale(granule)
        granules = layout.granules + [layout.exposed_granule] * len(arrays)
        spans, cells = _spans(arrays, granules, shared_cells)
        if cells > MAX_CELLS:
            problem = f"the arrays that the kernel writes have over {MAX_CELLS} elements to check"
            raise LaunchError(problem, "Check a smaller launch.")

        self.log = _zeros(_LOG_BYTES // (4 * ROWS * warp_size), ROWS * warp_size // 2)
        self.log[0, Log.NEXT], self.log[0, Log.END] = 1, len(self.log)
        self.extras = self.log.reshape(-1), spans.reshape(-1), _zeros(taint_bytes // 8 + 2)
        self.state = _state(plan.sites, geometry, warp_size, shared_cells, cells + 1)


def _spans(arrays: Sequence[Array], granules: list[int], cells: int) -> tuple[Array, int]:
    """Arrays that overlap share their cells. Also gives how many there are in all."""
    spans, bounds = _zeros(len(arrays) + 1, len(Span)), [*map(byte_bounds, arrays)]
    end = bias = 0
    for row in sorted(range(len(arrays)), key=bounds.__getitem__):
        (low, high), granule = bounds[row], granules[row]
        if granule and high > low:
            if low >= end:
                bias = (cells - low // granule) * granule
            end = max(end, high)
            cells = (end + bias) // granule + 1
        spans[row] = low, high - low, bias
    return spans, cells


def _table(sites: list[Site]) -> Array:
    table, lines = _zeros(len(sites) + 1, len(Column)), dict[Location, int]()
    for number, site in enumerate(sites):
        table[number] = site.event, site.span.start, site.span.stop
        if site.event is Event.BARRIER:
            table[number, Column.FIRST] = lines.setdefault(site.location, number)
    return table


def _state(
    sites: list[Site], geometry: Geometry, warp_size: int, shared_cells: int, cells: int
) -> State:
    threads, blocks = math.prod(geometry.block), math.prod(geometry.grid)
    warps, events = -(-threads // warp_size), {site.event for site in sites}
    has_fences = not events.isdisjoint([Event.BLOCK_FENCE, Event.DEVICE_FENCE])
    words = _zeros(len(Word))
    words[Word.BLOCK] = -1
    return State(
        words=words,
        sites=_table(sites),
        threads=threads,
        shared_cells=shared_cells,
        has_fences=has_fences,
        latest=_zeros(cells),
        conflicting=_zeros(cells),
        others=_zeros(cells),
        published=_zeros(cells if has_fences else 1),
        starts=_zeros(blocks),
        block_numbers=_zeros(blocks),
        released=_zeros(min(blocks, _MAX_RELEASES // threads) if has_fences else 1, threads + 1),
        released_in_block=_zeros(warps * warp_size),
        acquired=_zeros(warps * warp_size),
        known=_zeros(warps * warp_size, warp_size),
        cowriters=_zeros(min(_COWRITERS, 1 << (64 * threads * cells).bit_length())),
        warp_times=_zeros(warps),
        arrived=_zeros(warps),
        marked=_zeros(len(sites), warps, 2),
        found=_zeros(MAX_FINDINGS, 3),
    )

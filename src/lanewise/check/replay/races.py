"""Judges a warp's access: all lanes at once where that is plain, and the rest lane by lane."""

from __future__ import annotations

from typing import Any

from lanewise import warp
from lanewise.check.replay.cells import Outcome, judge, settle
from lanewise.check.replay.order import exchange_order, moment
from lanewise.check.replay.state import FLAGS, THREAD_MASK, Kind, first_lane, lanes_where, stamp_of
from lanewise.check.sites import Event
from lanewise.cuda import activemask, popc, syncwarp
from lanewise.types import int32, uint32, uint64

# Fewer lanes are quicker one by one.
_MANY = 8


def access(
    s: Any, event: Any, site: Any, warp_number: Any, active: Any, cells: Any, changes: Any
) -> None:
    """`cells` and `changes` have a number for each lane."""
    kind = (
        Kind.ATOMIC if event == Event.ATOMIC else Kind.WRITE if event <= Event.UPDATE else Kind.READ
    )
    at, stamp = moment(s, warp_number), stamp_of(s, site, warp_number * warp.size) | kind
    own, waiting, peeks = cells[warp.lane], active, event == Event.PEEK
    orders = s.has_fences and event >= Event.ATOMIC
    if not (peeks or orders):
        waiting = _together(s, at, stamp + warp.lane, active, cells)
    while waiting:
        lane = first_lane(waiting)
        waiting &= waiting - 1
        cell = uint32(cells[lane])
        outcome = Outcome.DOUBTFUL if peeks else settle(s, at, cell, stamp + lane)
        if outcome == Outcome.DOUBTFUL:
            repeats = event == Event.WRITE and _repeats(s, stamp + lane, active, cells, changes)
            judge(s, at, cell, stamp + lane, peeks, repeats)
        if orders:
            exchange_order(s, cell, warp_number * warp.size + lane, not peeks)
        elif outcome == Outcome.ADDS_NOTHING:
            waiting &= lanes_where(own != cells[lane])


def _together(s: Any, at: Any, stamp: Any, waiting: Any, cells: Any) -> Any:
    """Settles what it can, and gives the lanes that are left."""
    own, left, outcome = cells[warp.lane], 0, Outcome.RECORDED
    while waiting:
        lane = first_lane(waiting)
        if popc(lanes_where(own == cells[lane]) & waiting) >= _MANY:
            return left | waiting
        base = uint32(cells[lane]) - lane
        run = lanes_where(int32(own - warp.lane) == int32(base)) & waiting
        if popc(run) < _MANY:
            break
        if run >> warp.lane & 1:
            outcome = settle(s, at, uint64(base + warp.lane), stamp)
        left |= lanes_where(outcome == Outcome.DOUBTFUL)
        waiting ^= run
    if popc(waiting) < _MANY:
        return left | waiting
    if waiting >> warp.lane & 1:
        outcome = settle(s, at, uint32(own), stamp)
        if outcome == Outcome.RECORDED:
            # Of lanes that share a cell, only one has left its stamp there.
            syncwarp(activemask())
            if (s.latest[uint32(own)] ^ stamp) & THREAD_MASK:
                outcome = Outcome.DOUBTFUL
    return lanes_where(outcome == Outcome.DOUBTFUL)


def _repeats(s: Any, stamp: Any, active: Any, cells: Any, changes: Any) -> Any:
    """Whether a write has the value of the cell's last, which may be in the same record."""
    lane = stamp % warp.size
    last = s.latest[uint32(cells[lane])]
    writer = last % warp.size
    is_beside = (last ^ stamp) & ~FLAGS < warp.size and writer != lane and active >> writer & 1
    return changes[lane] == (changes[writer] if is_beside and cells[writer] == cells[lane] else 0)

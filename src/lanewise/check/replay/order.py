"""Which accesses happen before which: by program order, barriers, and fences with atomics.

Times stand in for vector clocks between blocks: an access is ordered before a thread if a fence has
released it, and the thread has since acquired something that was published later than the access.
That includes every order that CUDA gives, and a few that it does not.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from lanewise import warp
from lanewise.check.replay.state import THREAD_MASK, Word, tick


class Moment(NamedTuple):
    """The times that hold for a whole record."""

    start: int
    barrier: int
    warp_time: int
    """When the whole warp last met, as at a barrier."""


def moment(s: Any, warp_number: Any) -> Any:
    barrier = s.words[Word.BARRIER]
    return Moment(s.words[Word.START], barrier, max(s.warp_times[warp_number], barrier))


def ordered(s: Any, at: Any, stamp: Any, thread: Any) -> Any:
    other, is_local = stamp & THREAD_MASK, stamp >= at.start
    if is_local and (other == thread or stamp < at.barrier):
        return True
    if (
        is_local
        and other ^ thread < warp.size
        and stamp < max(at.warp_time, s.known[thread, other % warp.size])
    ):
        return True
    if stamp >= max(s.acquired[thread], s.words[Word.ACQUIRED]):
        return False
    if is_local:
        return stamp < s.released_in_block[other]
    row = s.released[_block_at(s, stamp) % len(s.released)]
    return stamp < max(row[other], row[s.threads])


def _block_at(s: Any, time: Any) -> Any:
    low, high = 0, s.words[Word.BLOCKS]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if s.starts[middle] <= time else (low, middle)
    return low


def begin_block(s: Any, number: Any) -> None:
    start, count = tick(s), s.words[Word.BLOCKS]
    s.starts[count], s.block_numbers[count] = start, number
    s.words[Word.BLOCKS], s.words[Word.BLOCK] = count + 1, number
    s.words[Word.START] = s.words[Word.BARRIER] = start
    s.words[Word.FENCE] = s.words[Word.ACQUIRED] = 0
    if s.has_fences:
        for first in range(0, len(s.acquired), warp.size):
            s.acquired[first + warp.lane] = 0


def pass_barrier(s: Any) -> None:
    s.words[Word.BARRIER] = tick(s)
    if s.has_fences:
        s.words[Word.ACQUIRED] = s.acquired.max()


def pass_warp_barrier(s: Any, warp_number: Any, members: Any) -> None:
    now, first = tick(s), warp_number * warp.size
    is_member = members >> warp.lane & 1
    if s.has_fences:
        own = s.acquired[first + warp.lane]
        latest = warp.max(own if is_member else 0)
        s.acquired[first + warp.lane] = latest if is_member else own
    if warp.all(is_member | (first + warp.lane >= s.threads)):
        s.warp_times[warp_number] = now
        return
    known = now if is_member else 0
    for lane in range(warp.size):
        if members >> lane & 1:
            known = max(known, s.known[first + lane, warp.lane])
    for lane in range(warp.size):
        if members >> lane & 1:
            s.known[first + lane, warp.lane] = known


def fence(s: Any, warp_number: Any, active: Any, is_for_device: Any) -> None:
    """Releases what is ordered before the active lanes."""
    first = warp_number * warp.size
    s.words[Word.FENCE] = now = tick(s)
    time = now if active >> warp.lane & 1 else s.warp_times[warp_number]
    for lane in range(warp.size):
        if active >> lane & 1:
            time = max(time, s.known[first + lane, warp.lane])
    thread = first + warp.lane
    s.released_in_block[thread] = max(s.released_in_block[thread], time)
    if is_for_device:
        row = s.released[(s.words[Word.BLOCKS] - 1) % len(s.released)]
        if thread < s.threads:
            row[thread] = max(row[thread], time)
        row[s.threads] = s.words[Word.BARRIER]


def exchange_order(s: Any, cell: Any, thread: Any, publishes: Any) -> None:
    """What an atomic does. Like CUDA's own examples, it needs no fence after it to acquire."""
    published = s.published[cell]
    if cell >= s.shared_cells or published >= s.words[Word.START]:
        s.acquired[thread] = max(s.acquired[thread], published)
    if publishes:
        seen = max(s.acquired[thread], s.words[Word.ACQUIRED])
        s.published[cell] = max(published, s.words[Word.FENCE], seen)

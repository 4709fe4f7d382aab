"""Judges a warp's access against the last write and two other accesses of each cell."""

from __future__ import annotations

from typing import Any

from lanewise import warp
from lanewise.check.replay.order import exchange_order, moment, ordered, plainly_ordered
from lanewise.check.replay.state import MARK, THREAD_MASK, note, stamp_of
from lanewise.check.sites import Event, Problem
from lanewise.cuda import ffs, popc
from lanewise.types import int32, int64, uint32, uint64

# Fewer lanes with consecutive cells are quicker one by one.
_SHORTEST_RUN = 4
_ODD_MULTIPLIER = 0x1E3779B97F4A7C15


def access(
    s: Any, event: Any, site: Any, first: Any, active: Any, cells: Any, changes: Any
) -> None:
    """`first` is the warp's first thread. `cells` and `changes` have a number for each lane."""
    at, stamp = moment(s, first // warp.size), stamp_of(s, site, first)
    own = uint32(cells[warp.lane])
    waiting = _distinct(own, active) if event == Event.READ and not s.has_fine_order else active
    is_plain, doubtful = event == Event.READ or event == Event.WRITE, 0
    while is_plain and waiting:
        lane = ffs(waiting) - 1
        base = int64(uint32(cells[lane])) - lane
        run = int64(warp.ballot(uint32(own - warp.lane) == uint32(base))) & waiting
        if popc(run) < _SHORTEST_RUN:
            break
        is_done = True
        if run >> warp.lane & 1:
            is_done = _settle(s, at, event, uint64(base + warp.lane), stamp + warp.lane)
        doubtful |= int64(warp.ballot(not is_done))
        waiting ^= run
    waiting |= doubtful
    while waiting:
        lane = ffs(waiting) - 1
        waiting &= waiting - 1
        cell = uint32(cells[lane])
        if event == Event.PEEK or not _settle(s, at, event, cell, stamp + lane):
            repeats = event == Event.WRITE and _repeats(s, stamp + lane, active, cells, changes)
            _judge(s, at, event, cell, stamp + lane, repeats)
        if s.has_fences and not is_plain:
            exchange_order(s, cell, first + lane, event == Event.ATOMIC)


def _distinct(cell: Any, active: Any) -> Any:
    """Leaves out a reader of the same cell as the two lanes before it, as those are remembered."""
    repeats = (
        int64(warp.ballot(int32(cell) == warp.shuffle_up(int32(cell), 1))) & active << 1 & active
    )
    return active & ~(repeats & repeats << 1)


def _oldest(s: Any, at: Any, cell: Any) -> Any:
    """Each block has shared memory of its own."""
    return at.start if cell < s.shared_cells else 1


def _settle(s: Any, at: Any, event: Any, cell: Any, stamp: Any) -> Any:
    """Records an access that is plainly in order, and says whether it was."""
    thread, oldest = stamp & THREAD_MASK, _oldest(s, at, cell)
    one, two = s.accesses[cell], s.other_accesses[cell]
    after_write = plainly_ordered(at, oldest, s.writes[cell], thread)
    after_one = plainly_ordered(at, oldest, one, thread)
    after_two = plainly_ordered(at, oldest, two, thread)
    if event == Event.WRITE:
        if is_settled := after_write & after_one & after_two:
            s.writes[cell] = stamp
        return is_settled
    stamp += MARK if event == Event.ATOMIC else 0
    one_gives_way = after_one & ((one ^ stamp) & MARK == 0) | (one < oldest)
    fits_one, fits_two = (
        after_one | ((one ^ stamp) & MARK == 0),
        after_two | ((two ^ stamp) & MARK == 0),
    )
    has_room = after_one | after_two | (not s.has_fine_order)
    if is_settled := after_write & fits_one & fits_two & has_room:
        if one_gives_way | after_one & (not after_two):
            s.accesses[cell] = stamp
        elif after_two:
            s.other_accesses[cell] = stamp
    return is_settled


def _repeats(s: Any, stamp: Any, active: Any, cells: Any, changes: Any) -> Any:
    """Whether a write has the value of the cell's last, which may be in the same record."""
    lane = stamp % warp.size
    last = s.writes[uint32(cells[lane])]
    writer = last % warp.size
    is_beside = (last & ~MARK) - writer == stamp - lane and writer < lane and active >> writer & 1
    before = changes[writer] if is_beside and cells[writer] == cells[lane] else 0
    return changes[lane] == before


def _cowriter(s: Any, cell: Any, thread: Any) -> Any:
    key = (cell * (THREAD_MASK + 1) + thread) * _ODD_MULTIPLIER
    return (key >> 32) & len(s.cowriters) - 1


def _judge(s: Any, at: Any, event: Any, cell: Any, stamp: Any, repeats: Any) -> None:
    thread, oldest, write = stamp & THREAD_MASK, _oldest(s, at, cell), s.writes[cell]
    stamps, unordered = (write, s.accesses[cell], s.other_accesses[cell]), 0
    for slot in range(3):
        unordered |= (not ordered(s, at, oldest, stamps[slot], thread)) << slot
    is_cowriter = write & MARK and s.cowriters[_cowriter(s, cell, thread)] >= at.barrier
    if repeats and (unordered & 1 or is_cowriter):
        # Whoever has read the cell since would have seen this value either way.
        if write >= at.barrier:
            s.cowriters[_cowriter(s, cell, write & THREAD_MASK)] = stamp
        s.cowriters[_cowriter(s, cell, thread)] = stamp
        s.writes[cell] = stamp + MARK
        return

    stamp += MARK if event == Event.ATOMIC else 0
    for slot in range(3):
        if slot == 0:
            conflicts = event != Event.READ or not is_cowriter
        else:
            conflicts = event == Event.WRITE or (
                event != Event.PEEK and (stamps[slot] ^ stamp) & MARK != 0
            )
        if conflicts and unordered >> slot & 1:
            note(s, Problem.RACE, stamp, stamps[slot])

    if event == Event.WRITE:
        s.writes[cell] = stamp
    elif event != Event.PEEK and not unordered & 4:
        s.other_accesses[cell] = stamp
    elif event != Event.PEEK and not unordered & 2:
        s.accesses[cell] = stamp

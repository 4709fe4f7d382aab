"""Judges one thread's access against what a cell remembers.

That is its latest access, the last before that of a kind that conflicts with it, and one that is
unordered with it and as far from it as any. Most accesses plainly follow the latest, and need look
no further.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from lanewise import warp
from lanewise.check.replay.order import ordered
from lanewise.check.replay.state import THREAD_MASK, Crowd, Kind, note
from lanewise.check.sites import Problem

_ODD_MULTIPLIER = 0x1E3779B97F4A7C15


class Outcome(IntEnum):
    DOUBTFUL = 0
    RECORDED = 1
    ADDS_NOTHING = 2
    """Nor would the same access by any other lane of the warp."""


def _oldest(s: Any, at: Any, cell: Any) -> Any:
    """Earlier stamps stand for no access: each block has shared memory of its own."""
    return at.start if cell < s.shared_cells else 1


def _distance(at: Any, earlier: Any, stamp: Any) -> Any:
    in_warp = (earlier ^ stamp) & THREAD_MASK < warp.size
    return Crowd.GRID if earlier < at.start else Crowd.WARP if in_warp else Crowd.BLOCK


def _is_settled(at: Any, earlier: Any, reach: Any) -> Any:
    """Whether a barrier since then took in all threads within that reach."""
    return (reach != Crowd.GRID) & (earlier < (at.warp_time if reach == Crowd.WARP else at.barrier))


def settle(s: Any, at: Any, cell: Any, stamp: Any) -> Any:
    """Records an access that is plainly in order."""
    latest, oldest, writes = s.latest[cell], _oldest(s, at, cell), stamp & Kind.WRITE != 0
    crowd, distance = latest & Crowd.GRID, _distance(at, latest, stamp)
    reach, is_alike = max(crowd, distance), (latest ^ stamp) & Kind.COWRITE == 0
    is_own = ((latest ^ stamp) & (THREAD_MASK | Crowd.GRID) == 0) & (latest >= at.start)
    if (latest < oldest) | is_own | _is_settled(at, latest, reach):
        if not (writes | is_alike):
            s.conflicting[cell] = latest
        s.latest[cell] = stamp
        return Outcome.RECORDED
    is_open = latest & Crowd.OPEN != 0
    if writes | (not is_alike) | (crowd != 0) & (not is_open):
        return Outcome.DOUBTFUL
    if (reach == crowd) & (latest >= at.barrier):
        return Outcome.ADDS_NOTHING
    before = s.conflicting[cell]
    if (before >= oldest) & (not _is_settled(at, before, _distance(at, before, stamp))):
        return Outcome.DOUBTFUL
    if distance == reach:
        s.others[cell] = latest
    s.latest[cell] = stamp | reach | Crowd.OPEN
    return Outcome.RECORDED


def _cowriter(s: Any, cell: Any, stamp: Any) -> Any:
    key = (cell * (THREAD_MASK + 1) + (stamp & THREAD_MASK)) * _ODD_MULTIPLIER
    return (key >> 32) & len(s.cowriters) - 1


def judge(s: Any, at: Any, cell: Any, stamp: Any, peeks: Any, repeats: Any) -> None:
    """A peek minds only writes, and is not remembered. `repeats` is of the last write's value."""
    latest, oldest = s.latest[cell], _oldest(s, at, cell)
    write = latest if latest & Kind.WRITE else s.conflicting[cell]
    other, kind = s.others[cell] if latest & Crowd.GRID else 0, stamp & Kind.COWRITE
    earlier, unordered = (write, latest, other), 0
    for slot in range(3):
        if earlier[slot] >= oldest and not ordered(s, at, earlier[slot], stamp & THREAD_MASK):
            unordered |= 1 << slot
    was_cowritten = write & Kind.COWRITE == Kind.COWRITE
    is_cowriter = was_cowritten and s.cowriters[_cowriter(s, cell, stamp)] >= at.barrier

    if (
        repeats
        and write & Kind.WRITE
        and (unordered & 1 or is_cowriter or (unordered & 4 and was_cowritten))
    ):
        # Whoever has read the cell since would have seen this value either way.
        if write >= at.barrier:
            s.cowriters[_cowriter(s, cell, write)] = stamp
        s.cowriters[_cowriter(s, cell, stamp)] = stamp
        _remember(s, at, cell, stamp | Kind.COWRITE, write, other if write == latest else 0)
        return

    for slot in range(3):
        before = earlier[slot]
        if before & Kind.WRITE:
            # To read a value that several wrote, it is enough to follow one of them.
            conflicts = kind != Kind.READ or (slot == 0 and not is_cowriter)
        else:
            conflicts = not peeks and before & Kind.COWRITE != kind
        if conflicts and unordered >> slot & 1:
            note(s, Problem.RACE, stamp, before)

    if not peeks:
        s.conflicting[cell] = write if latest & Kind.COWRITE == kind else latest
        if (stamp | latest) & Kind.WRITE:
            s.latest[cell] = stamp
        else:
            _remember(
                s, at, cell, stamp, latest if unordered & 2 else 0, other if unordered & 4 else 0
            )


def _remember(s: Any, at: Any, cell: Any, stamp: Any, one: Any, two: Any) -> None:
    """Keeps the farther of two earlier accesses, either of which may be none."""
    near, far = _distance(at, one, stamp) if one else 0, _distance(at, two, stamp) if two else 0
    s.latest[cell], s.others[cell] = stamp | max(near, far), two if far > near else one

"""What the replay remembers.

Time counts the synchronizations so far. Blocks run one after another, so each has a stretch of it.
A stamp is the time of an access, above its site, some flags and its thread, so stamps compare as
times.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from lanewise import warp
from lanewise.check.sites import SITE_BITS
from lanewise.cuda import ffs
from lanewise.types import int64, uint32

THREAD_MASK = 1024 - 1
FLAGS = 31 << 10
SITE_SHIFT = 15
TICK = 1 << SITE_SHIFT + SITE_BITS


class Kind(IntEnum):
    """Two of a stamp's flags."""

    READ = 0
    ATOMIC = 1 << 10
    WRITE = 2 << 10
    COWRITE = 3 << 10
    """One of several unordered writes of the same value."""


class Crowd(IntEnum):
    """The other flags: how far away the farthest access is that this one is not ordered with."""

    WARP = 1 << 12
    BLOCK = 2 << 12
    GRID = 3 << 12
    OPEN = 4 << 12
    """They are all of one kind, and any thread within that reach may join them."""


class Word(IntEnum):
    """The single numbers."""

    NOW = 0
    BLOCKS = 1
    """How many have begun."""
    BLOCK = 2
    START = 3
    """When the block began."""
    BARRIER = 4
    """When the block last passed one."""
    FENCE = 5
    """When a thread of the block last ran one."""
    ACQUIRED = 6
    """The latest that any thread had acquired at the block's last barrier."""
    FIRST_ARRIVAL = 7
    """The stamp of the first thread at the barrier, or zero while none waits."""
    ANY_ABSENT = 8
    FOUND = 9


class Column(IntEnum):
    """Of a site."""

    EVENT = 0
    FIRST = 1
    """Where its span begins. For a barrier, a number that it shares with those on its line."""
    STOP = 2


class State(NamedTuple):
    words: Any
    sites: Any
    threads: int
    shared_cells: int
    has_fences: bool

    # By cell
    latest: Any
    conflicting: Any
    """Unless the latest access is a write, the last one of another kind."""
    others: Any
    """The farthest of the latest access's crowd, if it has one."""
    published: Any
    """The latest fence that came before an atomic here."""

    # By block, in the order that they began
    starts: Any
    block_numbers: Any
    released: Any
    """For each thread, and last for the whole block: a fence has made earlier accesses visible.

    Blocks far apart share a row, which can hide a race but not invent one.
    """

    # By thread of the current block
    released_in_block: Any
    acquired: Any
    """The latest of `published` that the thread has seen."""
    known: Any
    """For each lane of its warp: that lane's earlier accesses are ordered before this thread."""
    cowriters: Any
    """By a hash of a thread and a cell: when it last wrote what the cell held."""

    # By warp
    warp_times: Any
    """When all of it last met."""
    arrived: Any
    marked: Any
    """By site and warp: the lanes that were absent there, or that went on, and in which block."""

    found: Any
    """Rows of a `Problem` and two stamps."""


def first_lane(lanes: Any) -> Any:
    return uint32(ffs(lanes) - 1)


def lanes_where(condition: Any) -> Any:
    return int64(warp.ballot(condition))


def stamp_of(s: Any, site: Any, thread: Any) -> Any:
    return s.words[Word.NOW] + (site << SITE_SHIFT) + thread


def site_of(stamp: Any) -> Any:
    return stamp % TICK >> SITE_SHIFT


def tick(s: Any) -> Any:
    """Gives a time that is after every access so far, and not after any to come."""
    s.words[Word.NOW] += TICK
    return s.words[Word.NOW]


def note(s: Any, problem: Any, stamp: Any, other: Any) -> None:
    """Keeps the first case of a problem for each pair of sites."""
    count, sites = s.words[Word.FOUND], (site_of(stamp), site_of(other))
    for row in s.found[:count]:
        before = site_of(row[1]), site_of(row[2])
        if row[0] == problem and (before == sites or before == (sites[1], sites[0])):
            return
    if count < len(s.found):
        s.found[count] = problem, stamp, other
        s.words[Word.FOUND] = count + 1

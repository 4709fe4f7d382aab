"""The records that the parts of the native launcher share, and that Python fills in."""

from __future__ import annotations

from lanewise.backend.cpu.abi import Field, Worker

HOT = 0
"""The site that reports that general code has run for long. The start of the `Worker` record
follows it."""


class Config(Field):
    """What stands between a launch's brackets, and the options in force."""

    GRID_X = 0
    GRID_Y = 1
    GRID_Z = 2
    SHARED_BYTES = 3
    THREADS = 4
    NUMBER_TYPES = 5
    """How many words follow: for each argument, the type that a Python number takes, or zero."""


class Code(Field):
    """A compiled variant."""

    ENTRY = 0
    SCRATCH_BYTES = 1
    MAX_SHARED_BYTES = 2
    MAX_THREADS = 3
    GENERAL = 4
    POLLS_LEFT = 5
    """In general code, until that is reported."""
    FIRST_FUEL = 6
    MAX_BRIEF_POLLS = 7
    BRIEF_BLOCKS = 8
    """Those of the last launch if it was brief, and else zero."""
    UNPOLLED_WORK = 9
    """Of the launches that ended before their first poll."""


class Job(Field):
    """A launch that is running."""

    ENTRY = 0
    SCRATCH_BYTES = 1
    THREADS = 2
    BLOCKS = 3
    CHUNK = 4
    RANGES = 5
    """How many threads have a range of blocks. If that is one, all take from the caller's."""
    LIMIT = 6
    """Blocks from here on need not run: a block that faulted, or -1 after an exception."""
    HELPERS = 7
    """How many were woken."""
    REPORT = 8
    """The Python function that is told of prints and faults."""
    THREAD_STATE = 9
    """Null while the caller holds the GIL."""
    SIGNALS_CHECKED = 10
    """When, in seconds and sixteenths."""
    CODE = 11
    CALLER = 12
    POLLS = 13
    """The caller's."""
    REPEATS = 14
    """Whether it is like a brief launch before it."""


class Share(Field):
    """Follows a thread's `Worker` record."""

    FIRST = len(Worker)
    """The first block of the chunk that it runs."""
    GRACE = FIRST + 1
    SITE = FIRST + 2
    """With the next seven, its fault. It has none while the block is negative."""
    BLOCK = FIRST + 3
    THREAD = FIRST + 4
    INDEX = FIRST + 5
    EXTENT = FIRST + 6
    GRID = FIRST + 7
    """Three words, which say what the block's number means."""
    START = FIRST + 10
    """A lock that is released to wake a helper, as the next is when it has finished."""
    DONE = FIRST + 11
    NUMBER = FIRST + 12
    NEXT = FIRST + 13
    """The first block of its range that no thread has taken."""
    END = FIRST + 14


SHARE_WORDS = 48
"""With room to spare, so that no two threads write to one cache line."""


class Pool(Field):
    BUSY = 0
    SIZE = 1
    HELPERS = SHARE_WORDS

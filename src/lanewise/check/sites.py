"""The places in a kernel that report to the log, and the bugs that can be found at them."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import NamedTuple

from lanewise.errors import Location


class Event(IntEnum):
    """What a site's records mean. A record has two numbers for each lane."""

    WRITE = auto()
    """A cell, and a digest of the change to it, which is zero if there is none."""
    UPDATE = auto()
    """A cell that is read and then written."""
    READ = auto()
    """A cell."""
    ATOMIC = auto()
    """A cell."""
    PEEK = auto()
    """A cell that is read in a way that allows for others' atomics."""
    BARRIER = auto()
    """The lanes have come to one."""
    FULL_BARRIER = auto()
    """The whole block has passed one."""
    SYNCWARP = auto()
    """The halves of the mask of those who take part."""
    BLOCK_FENCE = auto()
    DEVICE_FENCE = auto()
    ABSENCE = auto()
    """The halves of the mask of the lanes that were named, and did not come."""
    WENT_ON = auto()
    """The lanes have more to do after the sites in its span, so they had not returned."""
    RAN_OFF_THE_END = auto()
    """The same, but it counts only against barriers."""
    FAULT = auto()
    """A `Problem`, and the other site that has a part in it, or zero."""
    ORIGIN = auto()
    """Has no records: an undefined value may start here."""


class Problem(IntEnum):
    RACE = auto()
    BARRIERS_DIFFER = auto()
    STAYED_AWAY = auto()
    NOT_IN_MASK = auto()
    MASK_OF_32 = auto()
    MISALIGNED = auto()
    UNDEFINED = auto()


class Site(NamedTuple):
    event: Event
    location: Location
    action: str
    """What a thread does here, such as "reads `tile`"."""
    kind: str = ""
    """Of an origin: the kind of the finding that a use of its value is."""
    span: range = range(0)
    """The numbers of other sites."""


SITE_BITS = 18

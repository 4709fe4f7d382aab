"""Who came to each barrier and warp operation, and who went on without coming."""

from __future__ import annotations

from typing import Any

from lanewise import warp
from lanewise.check.replay.order import pass_barrier
from lanewise.check.replay.state import Column, Word, first_lane, note, site_of, stamp_of
from lanewise.check.sites import Event, Problem


def arrive(s: Any, site: Any, warp_number: Any, active: Any) -> None:
    stamp = stamp_of(s, site, warp_number * warp.size + first_lane(active))
    first = s.words[Word.FIRST_ARRIVAL]
    s.arrived[warp_number] |= active
    if not first:
        s.words[Word.FIRST_ARRIVAL] = stamp
    elif s.sites[site_of(first), Column.FIRST] != s.sites[site, Column.FIRST]:
        note(s, Problem.BARRIERS_DIFFER, stamp, first)


def release(s: Any) -> None:
    """Ends the barrier, once a thread that waited there is seen again."""
    site = site_of(s.words[Word.FIRST_ARRIVAL])
    for number in range(len(s.arrived)):
        everyone = (1 << min(s.threads - number * warp.size, warp.size)) - 1
        if s.arrived[number] != everyone:
            mark_absent(s, site, number, everyone ^ s.arrived[number])
        s.arrived[number] = 0
    s.words[Word.FIRST_ARRIVAL] = 0
    pass_barrier(s)


def _marked(s: Any, site: Any, warp_number: Any) -> Any:
    lanes, block = s.marked[site, warp_number, 0], s.marked[site, warp_number, 1]
    return lanes if block == s.words[Word.BLOCKS] else 0


def mark(s: Any, site: Any, warp_number: Any, lanes: Any) -> None:
    s.marked[site, warp_number] = lanes | _marked(s, site, warp_number), s.words[Word.BLOCKS]


def mark_absent(s: Any, site: Any, warp_number: Any, lanes: Any) -> None:
    mark(s, site, warp_number, lanes)
    s.words[Word.ANY_ABSENT] = 1


def call_the_roll(s: Any) -> None:
    """At the end of a block, finds those that were absent and had not returned."""
    s.words[Word.ANY_ABSENT] = 0
    for later in range(len(s.sites)):
        for site in range(s.sites[later, Column.FIRST], s.sites[later, Column.STOP]):
            is_barrier = s.sites[site, Column.EVENT] == Event.BARRIER
            if is_barrier or s.sites[later, Column.EVENT] == Event.WENT_ON:
                for number in range(len(s.arrived)):
                    if lanes := _marked(s, site, number) & _marked(s, later, number):
                        thread = number * warp.size + first_lane(lanes)
                        note(s, Problem.STAYED_AWAY, stamp_of(s, site, thread), 0)

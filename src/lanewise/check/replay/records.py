"""Goes through the log's records in order."""

from __future__ import annotations

from typing import Any

from lanewise import warp
from lanewise.backend.cpu.trace import Head
from lanewise.check.replay import attendance, order, races
from lanewise.check.replay.state import Column, Word, first_lane, lanes_where, note, stamp_of
from lanewise.check.sites import Event
from lanewise.cuda import jit
from lanewise.types import int64, uint32


@jit
def replay(s: Any, heads: Any, rows: Any, count: Any, is_last: Any) -> None:
    """`heads` and `rows` are the log as numbers of 64 and of 32 bits."""
    for number in range(count + is_last):
        head, is_end = heads[number], number == count
        begins_block = is_end or head[Head.BLOCK] != s.words[Word.BLOCK]
        if s.words[Word.FIRST_ARRIVAL] and (
            begins_block or s.arrived[head[Head.WARP]] & head[Head.ACTIVE]
        ):
            attendance.release(s)
        if begins_block and s.words[Word.ANY_ABSENT]:
            attendance.call_the_roll(s)
        if not is_end:
            if begins_block:
                order.begin_block(s, head[Head.BLOCK])
            _record(
                s,
                head[Head.SITE],
                head[Head.WARP],
                head[Head.ACTIVE],
                rows[number, 1],
                rows[number, 2],
            )


def _record(s: Any, site: Any, warp_number: Any, active: Any, firsts: Any, seconds: Any) -> None:
    event = s.sites[site, Column.EVENT]
    if event <= Event.PEEK:
        races.access(s, event, site, warp_number, active, firsts, seconds)
    elif event == Event.FULL_BARRIER:
        order.pass_barrier(s)
    elif event == Event.BARRIER:
        attendance.arrive(s, site, warp_number, active)
    elif event == Event.WENT_ON or event == Event.RAN_OFF_THE_END:
        attendance.mark(s, site, warp_number, active)
    elif event == Event.BLOCK_FENCE or event == Event.DEVICE_FENCE:
        order.fence(s, warp_number, active, event == Event.DEVICE_FENCE)
    else:
        # Once for each group of lanes that report the same.
        while active:
            lane = first_lane(active)
            first, second = firsts[lane], seconds[lane]
            active &= lanes_where((firsts[warp.lane] != first) | (seconds[warp.lane] != second))
            lanes = int64(second) << 32 | uint32(first)
            if event == Event.SYNCWARP:
                order.pass_warp_barrier(s, warp_number, lanes)
            elif event == Event.ABSENCE:
                attendance.mark_absent(s, site, warp_number, lanes)
            else:
                thread = warp_number * warp.size + lane
                note(s, first, stamp_of(s, site, thread), stamp_of(s, second, thread))

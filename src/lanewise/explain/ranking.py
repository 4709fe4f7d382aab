"""Which remarks are worth reading, and in what order."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from lanewise.errors import Location
from lanewise.explain.advice import BY_HAND
from lanewise.explain.evidence import Evidence
from lanewise.explain.reports import Note
from lanewise.explain.source import text_at

_ROUTINE = frozenset({"bounds", "normalize", "registers", "strength", "unroll", "vendor"})
"""Any compiler does these. Where one of them cures a cliff, another remark names the cause."""
_COMMONPLACE = frozenset(
    {
        *("batch", "block-shape", "floor", "invariant", "narrow", "peel", "range", "thread-bounds"),
        *("unsigned", "unswitch", "vector", "warp-size", "wide-division", "wrap"),
    }
)
"""Well-written kernels get these fixes too, and the vendor's compiler often makes them."""
_UNWEIGHED = frozenset({"atomics", "interior", "lanes", "latency", "occupancy", "pipeline"})
"""Their gain need not show in the work."""
_GRAVE = frozenset({"fission", "float64", "pipeline", "resumable", "spill", "stack"})
"""They cost more than their work shows."""
_IMPLIES = {
    "accumulator": ("latency",),
    "array-bound": ("batch",),
    "division": ("invariant",),
    "interior": ("batch",),
    "power": ("narrow",),
    "reload": ("latency",),
    "vector": ("latency", "unsigned", "wrap"),
}
"""The fixes on a line that come with another, and go without saying."""
_OF_ANY_PYTHON = frozenset({"range", "wrap"})
"""Most Python kernels get these, so beside another fix they must be large to be told."""
_LARGE = 0.3
_NOTICEABLE = 0.05
_WORTH_TELLING = 1.15
"""The gain over the vendor's compiler that a commonplace fix must be part of."""
_SILENCER = re.compile(r"(?:#|//|/\*).*\blanewise: *ignore\b(?:\[([^]]*)\])?")


def is_silenced(note: Note) -> bool:
    found = _SILENCER.search(text_at(note.location))
    return bool(found and (found[1] is None or note.kind in re.split(r"[\s,]+", found[1])))


def _has_gained(e: Evidence, factor: float) -> bool:
    """Whether our code is better than the vendor's, as far as that is known."""
    if e.vendor is None or not e.has_lanes:
        return True
    ours, theirs = e.ours.resources, e.vendor.resources
    return (
        (e.vendor.work_over(e.ours) or factor) >= factor
        or ours.stack_bytes < theirs.stack_bytes
        or (ours.occupancy or 0) > (theirs.occupancy or 0)
    )


def _matters(note: Note, e: Evidence) -> bool:
    if not note.fixed:
        return note.kind in _GRAVE or note.share >= _NOTICEABLE
    if e.subject.is_launch and e.subject.origin != "lanewise":
        return note.kind == "lanes"
    if note.kind in _COMMONPLACE and e.has_lanes:
        return note.share >= _NOTICEABLE and _has_gained(e, _WORTH_TELLING)
    return note.kind in _UNWEIGHED or not e.ours.counted or _has_gained(e, 1 + _NOTICEABLE)


def ranked(notes: Iterable[Note], e: Evidence) -> tuple[list[Note], list[Note]]:
    """Those that matter, and the rest. A silenced one is in neither."""
    order = sorted(notes, key=lambda x: (x.fixed, -x.share, x.location, x.message))
    major, minor = list[Note](), list[Note]()
    implied = {(x.location, kind) for x in order if x.fixed for kind in _IMPLIES.get(x.kind, ())}
    for note in (_advised(x) for x in order if not is_silenced(x)):
        is_news = note.kind not in _ROUTINE and not (
            note.fixed and (note.location, note.kind) in implied
        )
        (major if is_news and _matters(note, e) else minor).append(note)
    if any(x.fixed and x.kind not in _OF_ANY_PYTHON for x in major):
        slight = [x for x in major if x.kind in _OF_ANY_PYTHON and x.fixed and x.share < _LARGE]
        major, minor = [x for x in major if x not in slight], slight + minor
    return _said_once(major), _said_once(minor)


def is_routine(note: Note) -> bool:
    return note.kind in _ROUTINE


def _advised(note: Note) -> Note:
    if note.fixed and note.kind in BY_HAND:
        return replace(note, message=f"{note.message}. By hand: {BY_HAND[note.kind]}")
    return note


def _said_once(notes: list[Note]) -> list[Note]:
    """A line gets one remark of each kind, and a message is given at one line."""
    kept: dict[object, Note] = {}
    said: set[tuple[Location, str, bool]] = set()
    for note in notes:
        if (about := (note.location, note.kind, note.fixed)) not in said:
            said.add(about)
            # One narrow value shows in each op that it goes through.
            key = note.kind if note.kind == "narrow" else note.message, note.fixed
            first = kept.setdefault(key, note)
            if first is not note:
                kept[key] = replace(first, also=(*first.also, note.location))
    return list(kept.values())

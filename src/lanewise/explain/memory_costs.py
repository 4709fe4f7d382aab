"""Remarks on accesses that still cost."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from lanewise.errors import Location
from lanewise.explain.evidence import Evidence, State, cost
from lanewise.explain.profile import Profile, accesses, mean
from lanewise.explain.reports import Note
from lanewise.explain.requests import SECTOR_BYTES, Requests
from lanewise.explain.source import TRIGONOMETRY, code_at, local_array_at
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.types import LOCAL
from lanewise.runtime.gpu_weights import Cost

_WASTEFUL = 3.5
"""Neighbouring accesses mostly use what a smaller stride passes over."""
_SECTORS_IN_AN_ACCESS = 4
_LINE = 128
"""The cache serves one line of this many bytes at a time."""
_CONFLICTING = 1.9
_COLLIDING = 8


def _part(e: Evidence, extra: float) -> float:
    """The share of a cost that work does not count."""
    return extra / (extra + e.profile.work)


def _scattered(profile: Profile) -> set[Requests]:
    """Accesses that share their sectors, as to a struct's fields, find them in the cache."""
    sharing: dict[bytes, list[Requests]] = defaultdict(list)
    for _, x in accesses(profile.samples, "global"):
        sharing[(x.addresses // SECTOR_BYTES).tobytes()].append(x)
    return {
        x
        for group in sharing.values()
        for x in group
        if x.sectors >= 2 * _SECTORS_IN_AN_ACCESS
        if x.sectors >= _WASTEFUL * x.fewest_sectors * len(group) or abs(x.stride or 0) >= _LINE
    }


def scattered_accesses(e: Evidence) -> Iterator[Note]:
    scattered = _scattered(e.profile)
    for location, samples in e.profile.by_line.items():
        found = [(runs, x) for runs, x in accesses(samples) if x in scattered]
        if not found:
            continue
        sectors, fewest = mean(found, lambda x: x.sectors), mean(found, lambda x: x.fewest_sectors)
        waste = f"so a request touches {sectors:.0f} sectors where {fewest:.0f} would do"
        extra = (sectors - fewest) * sum(runs for runs, _ in found)
        share = _part(e, extra * Cost.GLOBAL.weight / _SECTORS_IN_AN_ACCESS)
        if stride := max(found, key=lambda x: x[0])[1].stride:
            is_known = e.subject.is_launch or abs(stride) < 1024
            message = (
                f"neighbouring lanes are {f'{abs(stride)} bytes' if is_known else 'a row'} apart in"
                f" global memory, {waste}. Let the thread's x index run along the contiguous axis,"
                " or pass the data through a tile in shared memory"
            )
            yield cost(location, "stride", message, share)
        else:
            waste = waste if e.ours.counted else "so each lane may touch a sector of its own"
            message = (
                f"this is a gather or a scatter, {waste}. Order the indices so that neighbouring"
                " lanes stay close, or keep a small table in shared memory"
            )
            yield cost(location, "gather", message, share)


def bank_conflicts(e: Evidence) -> Iterator[Note]:
    for location, samples in e.profile.by_line.items():
        found = [
            (runs, x)
            for runs, x in accesses(samples, "shared")
            # An estimate's data are random, so only a regular pattern in it is real.
            if x.ways >= _CONFLICTING and not x.is_atomic and (e.ours.counted or x.stride)
        ]
        if found:
            ways = mean(found, lambda x: x.ways)
            message = (
                f"{ways:.0f} lanes at a time want different words of one bank of shared memory, and"
                " take turns. Pad each row by one element, or give neighbouring lanes neighbouring"
                " words"
            )
            extra = (ways - 1) * Cost.SHARED.weight * sum(runs for runs, _ in found)
            yield cost(location, "bank-conflict", message, _part(e, extra))


def collisions(e: Evidence) -> Iterator[Note]:
    for location, samples in e.profile.by_line.items():
        colliding = [
            x
            for x in samples
            if x.requests and x.requests.is_atomic and x.requests.collisions >= _COLLIDING
            # Unless the assembler has combined them.
            if x.work > 2 * x.cost.weight * x.runs
        ]
        if colliding:
            waiting = mean(accesses(colliding), lambda x: x.collisions)
            message = (
                f"{waiting:.0f} lanes of a warp wait for another lane's atomic on the same address."
                " Reduce within the warp first, and let one lane do the atomic. The compiler does"
                " not do that for floats, since it changes the rounding"
            )
            yield cost(location, "atomics", message, e.profile.share(colliding))


def moving_accesses(state: State) -> dict[Location, list[Op]]:
    """Those of local arrays at an index that is no constant, but for the math library's own."""
    found: dict[Location, list[Op]] = {}
    for op in state.having(ops.LOAD, ops.STORE):
        pointer = op.operands[0]
        if pointer.type is LOCAL and not TRIGONOMETRY.search(code_at(op.location)):
            feeding = state.feeding([pointer])
            is_fixed = all(x.opcode.pure and (x.operands or x.opcode is ops.ALLOC) for x in feeding)
            carried = any(y.op is None and y.number is None for x in feeding for y in x.operands)
            if carried or not is_fixed:
                found.setdefault(op.location, []).append(op)
    return found


def array_name(state: State, access: Op) -> str:
    """nvcc merges a thread's arrays, and so loses their names."""
    names = {getattr(x, "name", "") for x in state.aliasing.origins(access.operands[0])}
    is_named = len(names) == 1 and re.fullmatch(r"[A-Za-z]\w*", min(names))
    name = min(names) if is_named else local_array_at(access.location)
    return f"`{name}`" if name else "a local array"


def arrays_on_the_stack(e: Evidence) -> Iterator[Note]:
    found = moving_accesses(e.after) if e.has_lanes and e.ours.resources.stack_bytes else {}
    if found:
        location = max(found, key=e.profile.share_at)
        message = (
            f"{array_name(e.after, found[location][0])} is on the stack, since this index is known"
            " only at run time. Index it with constants or from loops of constant length, make it"
            " smaller, or move it to shared memory"
        )
        share = e.profile.share(e.profile.costing(Cost.LOCAL).samples)
        yield cost(location, "stack", message, share)

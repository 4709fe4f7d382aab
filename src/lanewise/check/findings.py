"""Puts what the replay found into words."""

from __future__ import annotations

import linecache
from collections.abc import Sequence

import numpy as np

from lanewise.check.passes.undefined import STOPPED
from lanewise.check.replay.state import THREAD_MASK, State, Word, site_of
from lanewise.check.sites import Event, Problem, Site
from lanewise.errors import NOWHERE, Act, Finding, KernelError
from lanewise.ir.interpreter.scheduler import DEADLOCK
from lanewise.ir.nodes import coordinates
from lanewise.runtime.geometry import Geometry

_MAX_SHOWN = 5
_REMEDIES = {
    "within a warp": "Put `syncwarp` or `syncthreads` between them, or make both atomic.",
    "between warps": "Put `syncthreads` between them, or make both atomic.",
    "between blocks": (
        "Make both atomic, split the kernel in two, or hand the data over with `threadfence` and"
        " then an atomic."
    ),
    "barrier": "Have every thread that has not returned reach the same barrier.",
    "mask": "Name exactly the lanes that make the call, as from a ballot before the branch.",
    "warp-size": "Hold masks in 64 bits, and write the full mask as -1 or ~0ull.",
    "misaligned": "Align the array and the offset, or use narrower accesses.",
    "uninitialized": "Write the memory first.",
    "absent-lane": "Use the value only in lanes whose source lane takes part.",
}


class Findings:
    def __init__(self, state: State, sites: list[Site], geometry: Geometry, warp_size: int) -> None:
        self.state, self.sites, self.geometry, self.warp_size = state, sites, geometry, warp_size

    def all(self) -> list[Finding]:
        """Causes come before what may be their effects."""
        rows = self.state.found[: self.state.words[Word.FOUND]].tolist()
        rows.sort(key=lambda row: {Problem.RACE: 1, Problem.UNDEFINED: 2}.get(row[0], 0))
        found: dict[object, Finding] = {}
        for problem, *stamps in rows:
            finding = self._finding(Problem(problem), *stamps)
            found.setdefault((finding.kind, *(act.location for act in finding.acts)), finding)
        # A read that races with the write that it was meant to follow is one bug, not two.
        racing = {act.location for x in found.values() if x.kind == "race" for act in x.acts}
        return [
            x
            for x in found.values()
            if x.kind != "uninitialized" or x.acts[1].location not in racing
        ]

    def _act(self, stamp: int) -> Act:
        state, site = self.state, self.sites[site_of(stamp)]
        begun = np.searchsorted(state.starts[: state.words[Word.BLOCKS]], stamp, side="right")
        block = coordinates(int(state.block_numbers[begun - 1]), self.geometry.grid)
        thread = coordinates(stamp & THREAD_MASK, self.geometry.block)
        return Act(site.action, site.location, block, thread)

    def _finding(self, problem: Problem, stamp: int, other_stamp: int) -> Finding:
        act, other = self._act(stamp), self._act(other_stamp)
        does = f"{_who(act)} {act.action}"
        match problem:
            case Problem.RACE:
                in_warp = (stamp ^ other_stamp) & THREAD_MASK < self.warp_size
                scope = "within a warp" if in_warp else "between warps"
                scope = scope if act.block == other.block else "between blocks"
                message = (
                    f"race {scope}: {does}, and {_who(other)} {other.action} at the same place"
                )
                return Finding("race", message, _REMEDIES[scope], (act, other))
            case Problem.UNDEFINED:
                kind = self.sites[site_of(other_stamp)].kind
                message = f"a value was {other.action}, and {does}"
            case Problem.BARRIERS_DIFFER:
                kind, message = "barrier", f"{does}, and {_who(other)} at another"
            case Problem.STAYED_AWAY if self.sites[site_of(stamp)].event is Event.BARRIER:
                act = act._replace(action="goes around a barrier")
                kind = "barrier"
                message = f"{_who(act)} never reaches this barrier, and has not returned"
            case Problem.STAYED_AWAY:
                act = act._replace(action="stays away")
                kind = "mask"
                message = f"the mask names {_who(act)}, which never comes with that mask"
            case Problem.NOT_IN_MASK:
                kind, message = "mask", f"{does} with a mask that leaves it out"
            case Problem.MASK_OF_32:
                kind, message = "warp-size", f"{does} with the mask 0xFFFFFFFF, in a warp of 64"
            case Problem.MISALIGNED:
                kind, message = "misaligned", f"{does} at an address that is no multiple of that"
        return Finding(
            kind, message, _REMEDIES[kind], (act, other) if site_of(other_stamp) else (act,)
        )


def _who(act: Act) -> str:
    return f"thread {act.thread} of block {act.block}"


def _of_fault(fault: KernelError) -> Finding:
    kind = "mask" if fault.problem.startswith(DEADLOCK) else "fault"
    act = Act("stops", fault.location or NOWHERE, fault.block, fault.thread)
    return Finding(kind if fault.index is None else "bounds", fault.problem, fault.remedy, (act,))


def error_of(found: Sequence[Finding], fault: KernelError | None) -> KernelError:
    """`fault` is what stopped the kernel, if anything did."""
    if fault and not found:
        fault.findings = (_of_fault(fault),)
        return fault
    if fault and not fault.problem.startswith(STOPPED):
        found = [*found, _of_fault(fault)]
    first, *others = found
    paragraphs = [_rest_of(first)]
    for finding in others[: _MAX_SHOWN - 1]:
        paragraphs.append(
            str(KernelError(finding.message, _rest_of(finding), finding.acts[0].location))
        )
    if len(found) > _MAX_SHOWN:
        paragraphs.append(f"The error's `findings` has {len(found) - _MAX_SHOWN} more.")
    error = KernelError(first.message, "\n\n".join(paragraphs), first.acts[0].location)
    _, _, error.block, error.thread = first.acts[0]
    error.findings, error.index = tuple(found), fault.index if fault else None
    return error


def _rest_of(finding: Finding) -> str:
    lines = []
    for act in finding.acts[1:]:
        source = linecache.getline(*act.location).strip()
        lines += [f"{act.location}: {act.action}", source and f"    {source}"]
    return "\n".join(filter(None, [*lines, finding.remedy]))

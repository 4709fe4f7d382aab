"""Logs who comes to each barrier and `*_sync` operation, and who goes on without having come.

A thread that has returned is excused. In structured code, that is one with nothing left to do after
the branch or loop that kept it away. So the first effect after such a construct says who went on.
"""

from __future__ import annotations

from lanewise.analysis.lockstep import mask_source
from lanewise.analysis.uniformity import Uniformity
from lanewise.check.passes.probes import Probes
from lanewise.check.sites import Event, Problem
from lanewise.ir import ops
from lanewise.ir.expression import Expr, select
from lanewise.ir.nodes import Op, Region
from lanewise.ir.ops import EFFECTS, Trait
from lanewise.ir.types import I64

_NAMES = {
    ops.SYNCWARP: "a warp barrier",
    ops.BALLOT: "a vote",
    ops.MATCH: "a match",
    ops.SHUFFLE: "a shuffle",
    ops.REDUCE: "a warp reduction",
}
_FIRST_32 = 2**32 - 1


def probe_meetings(probes: Probes) -> None:
    spans: dict[Op, range] = {}
    barriers = [op for op in probes.own if op.opcode.traits & Trait.WAITS_FOR_BLOCK]
    are_sure = not barriers or _all_reach_barriers(probes)
    for op in barriers if are_sure else ():
        # The first warp is the first to go on, and speaks for all.
        with probes.after(op), probes.when(probes.op(ops.WARP_ID).equals(0)):
            probes.trace(probes.site(Event.FULL_BARRIER, "passes a barrier"))
    _probe_arrivals(probes, probes.kernel.body, spans, are_sure)
    _probe_going_on(probes, probes.kernel.body, spans, [], in_loop=False)


def _all_reach_barriers(probes: Probes) -> bool:
    uniformity = Uniformity(probes.kernel)
    around = (op for op in probes.own if op.regions and op.has(Trait.WAITS_FOR_BLOCK))
    return not any(map(uniformity.splits_block, around))


def _probe_arrivals(
    probes: Probes, region: Region, spans: dict[Op, range], skips_barriers: bool
) -> None:
    """Gives each op that is or holds a meeting the span of its sites."""
    is_top, masks = region is probes.kernel.body, set[Op | None]()
    for op in region.ops:
        first = len(probes.sites)
        for inner in op.regions:
            _probe_arrivals(probes, inner, spans, skips_barriers)
        if op.opcode is ops.ACTIVEMASK:
            masks.add(op)
        elif op.opcode.traits & Trait.WAITS_FOR_BLOCK and not skips_barriers:
            with probes.before(op):
                probes.trace(probes.site(Event.BARRIER, "waits at a barrier"))
        elif op.opcode.traits & Trait.WAITS_FOR_LANES:
            with probes.before(op):
                _probe_mask(probes, op, mask_source(op, probes.kernel.warp_size) in masks, is_top)
        if len(probes.sites) > first:
            spans[op] = range(first, len(probes.sites))


def _probe_mask(probes: Probes, op: Op, is_active: bool, is_top: bool) -> None:
    kernel, action = probes.kernel, f"calls {_NAMES[op.opcode]}"
    takers = mask = probes.of(op.operands[0])
    if not is_active:
        mask &= (1 << kernel.warp_size) - 1
        lane = probes.op(ops.LANE_ID).convert(ops.SEXT, I64)
        omitted, is_narrow = (mask >> lane & 1).equals(0), mask.equals(_FIRST_32)
        probes.fault_if(omitted & ~is_narrow, Problem.NOT_IN_MASK, action)
        if kernel.warp_size > 32:
            probes.fault_if(omitted & is_narrow, Problem.MASK_OF_32, action)
        takers = named = mask & _existing_lanes(probes)
        if not is_top or op.operands[0].number is None:
            takers = probes.op(ops.MATCH, probes.of(op.operands[0]), mask)
            with probes.when(~(absent := named ^ takers).equals(0)):
                probes.trace(probes.site(Event.ABSENCE, action), absent, absent >> 32)
    if op.opcode is ops.SYNCWARP:
        probes.trace(probes.site(Event.SYNCWARP, action), takers, takers >> 32)


def _existing_lanes(probes: Probes) -> Expr:
    kernel = probes.kernel
    in_last = kernel.threads - (kernel.warps - 1) * kernel.warp_size
    is_last = probes.op(ops.WARP_ID).equals(kernel.warps - 1)
    return select(is_last, probes.number((1 << in_last) - 1), (1 << kernel.warp_size) - 1)


def _probe_going_on(
    probes: Probes, region: Region, spans: dict[Op, range], behind: list[range], in_loop: bool
) -> None:
    """`behind` has the sites that the lanes have passed for good, and have yet to own up to."""
    for op in region.ops:
        for inner in op.regions if op.has(EFFECTS) else ():
            _probe_going_on(probes, inner, spans, behind, in_loop or op.opcode is ops.LOOP)
        if op.opcode.traits & EFFECTS:
            event = Event.RAN_OFF_THE_END if op.opcode is ops.SLEEP else Event.WENT_ON
            with probes.before(op):
                for span in behind:
                    probes.trace(probes.site(event, "goes on", span=span))
            behind = behind if op.opcode is ops.SLEEP else []
        is_missable = op.regions or op.opcode.traits & Trait.WAITS_FOR_LANES
        if op in spans and is_missable and not in_loop:
            behind = _joined(behind, spans[op])


def _joined(spans: list[range], later: range) -> list[range]:
    if spans and spans[-1].stop == later.start:
        return [*spans[:-1], range(spans[-1].start, later.stop)]
    return [*spans, later]

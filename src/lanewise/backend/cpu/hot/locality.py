"""Makes a block walk memory in order, and asks early for what the processor would not foresee.

Legal: threads that do not meet at a barrier may run in any order, and a prefetch changes nothing.
"""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from lanewise.analysis.aliasing import Aliasing
from lanewise.backend.cpu.addresses import CACHE_LINE
from lanewise.backend.cpu.hot.probe import Probe, Site, is_same_for_all
from lanewise.backend.cpu.hot.recomputing import recomputed
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.backend.cpu.opcodes import LOAD_RUN, PREFETCH, RUN_BYTES, STORE_RUN, STREAM
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import GLOBAL, I64
from lanewise.passes.editing import insert_before

_MAX_CARRIED = 4
# A prefetch runs this far ahead, which is about what memory delivers while one load waits.
_BYTES_AHEAD = 16384
_MAX_STEPS_AHEAD = 16
CACHED_BYTES = 1 << 20
"""What stays in a core's own caches."""
STREAMED_BYTES = 16 << 20
_MIN_PASSES = 8
_MAX_SHORT_ROW, _ROW_BYTES_AHEAD = 2048, 4096


def _is_access(op: Op) -> bool:
    return op.opcode in (ops.LOAD, ops.STORE) and op.operands[0].type is GLOBAL


def interchange_loops(probe: Probe) -> None:
    """Where the next warp's data is nearer than the next pass's, a barrier ends each pass.

    Only a loop that all threads of the block reach, and leave together, can have one.
    """
    if any(op.opcode in (ops.PRINT, ops.TRACE) for op in probe.kernel.body.walk()):
        return
    for op in probe.kernel.body.ops:
        if op.opcode is not ops.LOOP or op.regions[0].breaks or not is_same_for_all(op.operands[0]):
            continue
        body = op.regions[0]
        if not op.has(Trait.WAITS_FOR_BLOCK) and _warps_are_neighbours(probe, op):
            body.ops.insert(-1, Op(ops.BARRIER, (), location=op.location))


def _warps_are_neighbours(probe: Probe, loop: Op) -> bool:
    if len(loop.results) > _MAX_CARRIED or probe.kernel.warps == 1:
        return False
    verdicts = []
    for address in (op.operands[0] for op in loop.walk() if _is_access(op)):
        places, step = probe.numbers(address), probe.step(address, loop)
        if places is not None and step and np.ptp(places):
            verdicts.append(0 < abs(places[probe.kernel.warp_size] - places[0]) < abs(step))
    return bool(verdicts) and all(verdicts)


def stream_stores(probe: Probe) -> None:
    """An array that is only written, and is larger than the caches, need not be read into them.

    Such stores are weakly ordered, so no thread may depend on them before the launch ends.
    """
    sites, aliasing = list(probe.sites()), Aliasing(probe.kernel)
    if any(site.op.opcode in (ops.FENCE, ops.ATOMIC) for site in sites):
        return
    read = [site.op.operands[0] for site in sites if site.op.opcode is ops.LOAD]
    stores = [
        site
        for site in sites
        if site.op.opcode is ops.STORE and _is_access(site.op) and _fills_lines(probe, site)
        if not any(aliasing.may_overlap(site.op.operands[0], other) for other in read)
    ]
    per_block = probe.kernel.threads * sum(x.times * x.op.operands[1].type.size for x in stores)
    if per_block * probe.blocks >= STREAMED_BYTES:
        for op, *_ in stores:
            op.opcode, op.attribute = STREAM, math.ceil(STREAMED_BYTES / per_block)


def _fills_lines(probe: Probe, site: Site) -> bool:
    """Whether the store is sure to write whole cache lines, and others each time."""
    address, value = site.op.operands
    places = probe.numbers(address)
    if (
        places is None
        or not site.is_sure
        or not all(probe.step(address, loop) for loop in (None, *site.loops))
    ):
        return False
    return len(set((places // CACHE_LINE).tolist())) * CACHE_LINE == len(places) * value.type.size


def add_prefetches(probe: Probe) -> None:
    """The processor follows a few streams by itself, but not a tile's rows nor a long stride."""
    groups: dict[Op | None, list[Site]] = defaultdict(list)
    spreads = KnownOnCpu(probe.kernel).uniformity
    for site in probe.sites():
        address = site.op.operands[0] if _is_access(site.op) else None
        if address and not spreads[address].varying and probe.numbers(address) is not None:
            groups[_pacing_loop(probe, site)].append(site)
    additions: dict[Op, list[Op]] = {}
    block = _along_x(probe.kernel, ops.BLOCK_IDX)
    for loop, sites in groups.items():
        pace = loop.regions[0].arguments[0] if loop else block
        if pace is None:
            continue
        lines: set[int] = set()
        wanted = [site.op for site in sites if _needs_prefetch(probe, site, loop, lines)]
        ahead = min(-(-_BYTES_AHEAD // (CACHE_LINE * max(len(lines), 1))), _MAX_STEPS_AHEAD)
        for op in wanted:
            builder = Builder(location=op.location)
            later = {pace: builder.value(ops.ADD, pace, constant(pace.type, ahead))}
            builder.effect(PREFETCH, recomputed(builder, op.operands[0], later))
            additions[op] = builder.region.ops
    insert_before(probe.kernel.body, additions)


def _pacing_loop(probe: Probe, site: Site) -> Op | None:
    """The innermost long loop that moves the access. None stands for the loop over blocks."""
    long_loops = (loop for loop in reversed(site.loops) if probe.passes(loop) >= _MIN_PASSES)
    return next((loop for loop in long_loops if probe.step(site.op.operands[0], loop)), None)


def _needs_prefetch(probe: Probe, site: Site, loop: Op | None, fetched: set[int]) -> bool:
    """Adds the cache lines of an access that does to those of the others in its loop."""
    address = site.op.operands[0]
    places, step = probe.numbers(address), abs(probe.step(address, loop) or 0)
    assert places is not None
    lines = set((places // CACHE_LINE).tolist())
    in_one_stream = int(np.ptp(places)) < step <= len(lines) * CACHE_LINE
    # A block with barriers reads in bursts, between which the processor does not look ahead.
    in_bursts = loop is None and any(op.opcode is ops.BARRIER for op in probe.kernel.body.ops)
    if step < CACHE_LINE // 2 or (in_one_stream and not in_bursts):
        return False
    if (loop and step <= 2 * CACHE_LINE) or probe.step(address, None) == 0:
        return False
    if len(lines) * CACHE_LINE * (probe.passes(loop) if loop else 1) * probe.blocks < CACHED_BYTES:
        return False
    near = {line + shift for line in fetched for shift in (-1, 0, 1)}
    if 2 * len(lines - near) <= len(lines):
        return False
    fetched |= lines
    return True


def prefetch_rows(probe: Probe) -> None:
    """A warp whose lanes each walk a short row touches all its lines at once, and then none.

    So each pass asks for its share of a later warp's rows, in the order of memory.
    """
    kernel, lanes, additions = probe.kernel, probe.kernel.warp_size, {}
    thread = _along_x(kernel, ops.THREAD_IDX) if kernel.block[0] % lanes == 0 else None
    for site in probe.sites():
        if thread and site.loop and (row := _row_bytes(probe, site, site.loop)):
            builder, counter = Builder(location=site.op.location), site.loop.regions[0].arguments[0]
            lane = Expr(builder, builder.value(ops.LANE_ID))
            first = Expr(builder, thread) - lane + lanes * -(-_ROW_BYTES_AHEAD // (row * lanes))
            later = {thread: first.value, counter: constant(I64, 0)}
            start = recomputed(builder, site.op.operands[0], later)
            share = (Expr(builder, counter) * lanes + lane.resized(I64)) * RUN_BYTES
            builder.effect(PREFETCH, builder.value(ops.OFFSET, start, share.value))
            additions[site.op] = builder.region.ops
    insert_before(kernel.body, additions)


def _along_x(kernel: Kernel, opcode: ops.Opcode) -> Value | None:
    found = (op for op in kernel.body.walk() if op.opcode is opcode and op.attribute == 0)
    return next((op.result for op in found), None)


def _row_bytes(probe: Probe, site: Site, loop: Op) -> int:
    """Zero, unless the op is a run in short rows that lie end to end and are read once."""
    if site.op.opcode not in (LOAD_RUN, STORE_RUN):
        return 0
    address = site.op.operands[0]
    places, walked = probe.numbers(address), probe.passes(loop) * RUN_BYTES
    if places is None or not all(probe.step(address, x) for x in (None, *site.loops)):
        return 0
    row = int(places[1] - places[0])
    is_large = row * probe.kernel.threads * probe.blocks >= CACHED_BYTES
    return row if is_large and walked <= row <= min(walked + CACHE_LINE, _MAX_SHORT_ROW) else 0

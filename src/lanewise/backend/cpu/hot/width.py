"""Chooses how many threads run in lockstep.

One at a time suits code that follows pointers, and a thread's own tile of accumulators, which LLVM
packs into vectors. Several warps at once hide the latency of a long chain of arithmetic.

Legal: only warp operations can tell, and a kernel that has any keeps its warps. Lanes that talk
through shared memory without a barrier are a race, but a well-worn one, so their warps stay whole.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.backend.cpu.addresses import is_scattered
from lanewise.backend.cpu.hot.probe import Probe, Site, work_by_loop
from lanewise.backend.cpu.hot.runs import joinable
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.backend.cpu.pure import is_lane_by_lane
from lanewise.backend.llvm.host import Processor
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, constant
from lanewise.ir.ops import Trait
from lanewise.ir.polling import sources
from lanewise.ir.types import GLOBAL, I32, LOCAL
from lanewise.passes import tidy
from lanewise.passes.editing import rewrite, run_all

MAX_WIDTH = 128
_WIDTH_FOR_RUNS = 16
_CHAINS_IN_FLIGHT = 8
"""Independent vectors that keep the arithmetic units busy."""
_MIN_PACKED_RUN = 4
_CHOICES = (ops.SELECT, ops.FMIN, ops.FMAX)

# In cycles for one thread.
_SCALAR_OP, _SCALAR_COSTLY_OP, _SCALAR_MATH = 0.25, 4.0, 12.0
_SCALAR_CHOICE = 2.0
"""Between floats. It may become a branch, which the data may make hard to predict."""
_SUM_LATENCY, _CHASE_LATENCY, _OVERLAPPED_PASSES = 4.0, 15.0, 32
_ACCESS_IN_RUN, _LANE_ACCESS, _MASKED_LANE_ACCESS = 0.4, 1.2, 2.5


def choose_width(kernel: Kernel, processor: Processor, probe: Probe) -> int:
    sites, known = list(probe.sites()), KnownOnCpu(kernel)
    if any(_sees_warps(site.op) for site in sites):
        return kernel.warp_size
    may_split = may_regroup(known)
    work = work_by_loop(sites)
    loop = max(work, key=work.__getitem__)
    carried = [x for x in loop.results if not known.uniformity[x].uniform] if loop else []
    lanes = processor.vector_bytes // 4
    state = sum(max(x.type.size // 4, 1) for x in carried)
    if may_split and loop and state > processor.vector_registers and _has_runs(loop, known):
        return 1
    in_runs = joinable(known) if may_split else set()
    gains = (x.times * _scalar_gain(x, known, probe, lanes, x.op in in_runs) for x in sites)
    if may_split and sum(gains) > 0:
        return 1
    width = kernel.warp_size
    if loop and not in_runs.isdisjoint(loop.regions[0].ops):
        # Each lane takes a register for its address, and a line of the cache.
        width = _WIDTH_FOR_RUNS
    elif state and loop and not loop.has(Trait.WAITS_FOR_BLOCK):
        width = min(lanes << max(_CHAINS_IN_FLIGHT // state, 2).bit_length() - 1, MAX_WIDTH)
        if known.uniformity.splits_warp(loop):
            # The more lanes there are, the longer they wait for the slowest.
            width = kernel.warp_size if loop.has(Trait.READS | Trait.WRITES) else 4 * lanes
        elif not processor.has_masks and any(_splits(op, known) for op in loop.walk()):
            # LLVM builds a mask that is wider than a register has bytes bit by bit.
            width = min(width, kernel.warp_size)
        width = max(width, 16 if may_split and state > _CHAINS_IN_FLIGHT else kernel.warp_size)
    elif kernel.block[0] < width:
        # Rows that are in one vector share their loads.
        width = max(width, 4 * lanes)
    while width > kernel.warp_size and kernel.threads % width:
        width //= 2
    return width


def _splits(op: Op, known: Known) -> bool:
    return op.opcode is ops.IF and known.uniformity.splits_warp(op)


def may_regroup(known: Known) -> bool:
    """Whether a warp's lanes need not run together."""
    body = known.kernel.body
    return not (any(map(_sees_warps, body.walk())) or _exchanges_in_warp(body, known, []))


def _sees_warps(op: Op) -> bool:
    traits = op.opcode.traits
    is_warp_operation = bool(traits & Trait.CONVERGENT) and not traits & Trait.WAITS_FOR_BLOCK
    return is_warp_operation or op.opcode in (ops.PRINT, ops.TRACE, ops.FENCE)


def _exchanges_in_warp(region: Region, known: Known, since: list[Op]) -> bool:
    """Whether a lane may read what another wrote to shared memory `since` the last barrier."""
    for op in region.ops:
        if op.opcode.traits & Trait.WAITS_FOR_BLOCK:
            since.clear()
        elif op.opcode is ops.STORE and op.operands[0].type not in (GLOBAL, LOCAL):
            since.append(op)
        elif op.opcode is ops.LOAD:
            address = op.operands[0]
            others = (x.operands[0] for x in since if x.operands[0] is not address)
            if any(known.aliasing.may_overlap(address, other) for other in others):
                return True
        before = since.copy()
        for inner in [*op.regions] * (2 if op.opcode is ops.LOOP else 1):
            after = since.copy() if op.opcode is ops.LOOP else before.copy()
            if _exchanges_in_warp(inner, known, after):
                return True
            since += [x for x in after if x not in since]
    return False


def _has_runs(loop: Op, known: Known) -> bool:
    """Whether most of a thread's own loads are of neighbouring elements."""
    loads = [op for op in loop.walk() if op.opcode is ops.LOAD]
    loads = [op for op in loads if not known.uniformity[op.result].uniform]
    places = {
        (root, frozenset(offset.terms.items()), offset.constant, op.result.type.size)
        for op in loads
        for root, offset in [known.address(op.operands[0])]
    }
    followed = sum((*base, at + size, size) in places for *base, at, size in places)
    return followed * _MIN_PACKED_RUN >= len(places) * (_MIN_PACKED_RUN - 1) > 0


def _scalar_gain(site: Site, known: Known, probe: Probe, lanes: int, in_run: bool) -> float:
    """How many cycles fewer the op takes one thread when it runs alone."""
    op, spreads = site.op, known.uniformity
    if site.loop and op is site.loop.regions[0].ops[-1]:
        return min(_SCALAR_OP * len(site.loop.regions[0].ops) / 2 - _latency(site.loop, probe), 0)
    if op.regions or not op.operands:
        return 0
    diverges = any(map(spreads.splits_warp, site.loops))
    if op.opcode.traits & (Trait.READS | Trait.WRITES) and _is_scattered(op, known):
        whole = _ACCESS_IN_RUN if in_run else _LANE_ACCESS
        return (_MASKED_LANE_ACCESS if diverges else whole) - _SCALAR_OP
    cost = _SCALAR_COSTLY_OP if op.opcode.costly else _SCALAR_OP
    cost = _SCALAR_MATH if op.opcode is ops.MATH else cost
    if not any(spreads[x].varying for x in (*op.operands, *op.results)):
        return -cost / 2  # Counters and addresses mostly fold into the instructions that use them.
    if is_lane_by_lane(op, known.ranges):
        return _MASKED_LANE_ACCESS * len(op.operands) if diverges else 0
    alone = _SCALAR_CHOICE if op.opcode in _CHOICES and op.result.type.kind == "float" else cost
    return cost * 4 / lanes * (2 if diverges else 1) - alone


def _latency(loop: Op, probe: Probe) -> float:
    """Of a pass, in which a thread that runs alone waits for the pass before."""
    body = loop.regions[0]
    carried = set(body.arguments[1:])
    loads = (x.op for x in sources(loop, body.yielded) if x.op and x.op.opcode is ops.LOAD)
    if any(not carried.isdisjoint(sources(loop, load.operands)) for load in loads):
        return _CHASE_LATENCY
    # After a short loop, the next thread starts early.
    is_long = probe.passes(loop) > _OVERLAPPED_PASSES
    return _SUM_LATENCY if is_long and any(x.type.kind == "float" for x in carried) else 0


def _is_scattered(op: Op, known: Known) -> bool:
    if op.operands[0].type is LOCAL:
        return any(known.uniformity[x].varying for x in known.address(op.operands[0])[1].terms)
    return is_scattered(known.uniformity, op)


def set_width(kernel: Kernel, width: int) -> None:
    """From here on, the kernel's warps are the threads that run in lockstep."""
    if width != kernel.warp_size:
        without_warps(kernel)
        kernel.warp_size = width


def without_warps(kernel: Kernel) -> None:
    """Computes the numbers of the lane and the warp from the thread's index."""

    def from_thread_index(builder: Builder, op: Op) -> bool:
        thread = constant(I32, 0)
        for axis in 2, 1, 0:
            thread = builder.value(ops.MUL, thread, constant(I32, kernel.block[axis]))
            thread = builder.value(ops.ADD, thread, builder.value(ops.THREAD_IDX, attribute=axis))
        opcode = ops.FLOORMOD if op.opcode is ops.LANE_ID else ops.FLOORDIV
        builder.define(op.results, [builder.value(opcode, thread, constant(I32, kernel.warp_size))])
        return True

    if run_all(rewrite(kernel.body, x, from_thread_index) for x in (ops.LANE_ID, ops.WARP_ID)):
        tidy(kernel)

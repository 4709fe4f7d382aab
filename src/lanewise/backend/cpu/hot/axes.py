"""Lays the lanes along the block's y axis, where that is the one that runs along memory.

`i, j = cuda.grid(2)` followed by `a[i, j]` is the usual cause.

Legal: as for a change of width.
"""

from __future__ import annotations

from lanewise.backend.cpu.hot.probe import Probe
from lanewise.backend.cpu.hot.width import may_regroup, without_warps
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.ir import ops
from lanewise.ir.types import LOCAL

_STORE_WEIGHT = 2


def swap_axes(probe: Probe) -> bool:
    kernel = probe.kernel
    x, y, z = kernel.block
    if min(x, y) == 1 or not _scattered(probe, x) < _scattered(probe, 1):
        return False
    if y < 8 or not may_regroup(KnownOnCpu(kernel)):
        return False
    without_warps(kernel)
    kernel.block = y, x, z
    for op in kernel.body.walk():
        if op.opcode in (ops.THREAD_IDX, ops.BLOCK_DIM) and op.attribute < 2:
            op.attribute = 1 - op.attribute
    return True


def _scattered(probe: Probe, neighbour: int) -> float:
    """How many accesses of the first thread are far from those of the neighbour."""
    total = 0.0
    for op, _, times, _ in probe.sites():
        if op.opcode in (ops.LOAD, ops.STORE) and op.operands[0].type is not LOCAL:
            places, size = probe.numbers(op.operands[0]), op.moved.type.size
            if places is not None and abs(places[neighbour] - places[0]) > 4 * size:
                total += times * (1 if op.results else _STORE_WEIGHT)
    return total

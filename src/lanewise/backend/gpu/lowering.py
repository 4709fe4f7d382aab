"""Rewrites an optimized kernel until the hardware has each of its ops, in this order."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.lockstep import polling_loops
from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.gpu import divergence
from lanewise.backend.gpu.addresses import choose_addresses
from lanewise.backend.gpu.batching import batch_guarded_loads
from lanewise.backend.gpu.masks import make_masks_explicit
from lanewise.backend.gpu.unrolling import unroll_completely, unroll_partly
from lanewise.backend.gpu.vendor import Vendor
from lanewise.backend.gpu.warp_ops import expand_warp_ops
from lanewise.backend.math import expand_math
from lanewise.backend.resumable import make_resumable
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.ops import Allocation, Trait
from lanewise.ir.types import I32, SHARED
from lanewise.passes import tidy
from lanewise.passes.editing import rewrite

_VOTES = Allocation(0, "<barrier votes>", 4)


class Waiting(NamedTuple):
    """What the kernel's source showed of how its threads wait for each other."""

    polls: bool
    aligned_barriers: bool = True
    splits_barriers: bool = False


def lower(vendor: Vendor) -> Waiting:
    kernel = vendor.kernel
    if kernel.warp_size != vendor.warp_size:
        raise CompileError(
            f"a warp of {vendor.target} has {vendor.warp_size} lanes, not {kernel.warp_size}",
            "Leave `warp_size` unset, or run on the CPU.",
        )
    while unroll_completely(kernel):
        tidy(kernel)
    if unroll_partly(kernel) | batch_guarded_loads(kernel):
        tidy(kernel)
    polls = bool(polling_loops(kernel))
    synchronizes = any(op.has(Trait.CONVERGENT) for op in kernel.body.ops)
    waiting = _lower_waiting(vendor, polls) if polls or synchronizes else Waiting(polls)
    foreign = {op.opcode for op in kernel.body.walk() if not vendor.has(op)}
    if ops.MATH in foreign:
        expand_math(kernel)
    if ops.BARRIER_COUNT in foreign:
        rewrite(kernel.body, ops.BARRIER_COUNT, _count_in_shared_memory)
    if polls or synchronizes or ops.MATH in foreign:
        tidy(kernel)
    choose_addresses(kernel, vendor.options)
    return waiting


def _lower_waiting(vendor: Vendor, polls: bool) -> Waiting:
    kernel = vendor.kernel
    uniformity = Uniformity(kernel)
    found = divergence.obstacles_on_gpu(kernel, uniformity)
    splits = any(obstacle.op.opcode.traits & Trait.WAITS_FOR_BLOCK for obstacle in found)
    if obstacle := divergence.beyond_hardware(kernel, uniformity, found, vendor.lockstep):
        message = f"{obstacle.reason}, so the kernel runs in slower, resumable steps"
        kernel.remark(obstacle.op.location, "resumable", message, fixed=False)
        make_resumable(kernel)
        tidy(kernel)
        uniformity, found = Uniformity(kernel), []
    aligned = divergence.barriers_are_aligned(kernel, uniformity)
    meets = any(obstacle.op.opcode.traits & Trait.WAITS_FOR_LANES for obstacle in found)
    # The expansions neither ask for a mask nor steer an op that does, so the analysis still serves.
    expand_warp_ops(vendor, uniformity, meets)
    make_masks_explicit(kernel, uniformity)
    return Waiting(polls, aligned, splits)


def _count_in_shared_memory(builder: Builder, op: Op) -> bool:
    """Every thread clears the count, since any one of them may have returned."""
    cell: Value = builder.value(ops.ALLOC, type=SHARED, attribute=_VOTES)
    builder.effect(ops.STORE, cell, constant(I32, 0))
    builder.effect(ops.BARRIER)
    with builder.when(op.operands[0]):
        builder.value(ops.ATOMIC, cell, constant(I32, 1), attribute="add")
    builder.effect(ops.BARRIER)
    builder.define(op.results, [builder.value(ops.LOAD, cell, type=I32)])
    builder.effect(ops.BARRIER)
    return True

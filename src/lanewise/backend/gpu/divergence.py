"""Decides whether the hardware's own way of waiting keeps a kernel's meaning.

NVIDIA's lanes let others run while they block, as the interpreter's do. But an explicit mask names
every lane that lockstep would bring, so it must not be needed after a place where lanes may block.
AMD's lanes run in lockstep. What neither covers is rewritten into resumable steps.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.lockstep import Obstacle, obstacles
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region
from lanewise.ir.ops import Trait


def obstacles_on_gpu(kernel: Kernel, uniformity: Uniformity) -> list[Obstacle]:
    """A GPU's barrier takes whole warps from wherever they stand, unless it also counts."""
    splits = uniformity.splits_block if _counts(kernel) else uniformity.splits_warp
    return list(obstacles(kernel, uniformity, splits))


def beyond_hardware(
    kernel: Kernel, uniformity: Uniformity, found: list[Obstacle], lockstep: bool
) -> Obstacle | None:
    if lockstep:
        return next(iter(found), None) or next(_writes_beside_barriers(kernel, uniformity), None)
    before_masks: set[Op] = set()
    _mark_before_masks(kernel.body, False, before_masks)
    for obstacle in found:
        is_barrier = obstacle.op.opcode.traits & Trait.WAITS_FOR_BLOCK
        if obstacle.op in before_masks or (is_barrier and _counts(kernel)):
            return obstacle
    return None


def barriers_are_aligned(kernel: Kernel, uniformity: Uniformity) -> bool:
    around = (op for op in kernel.body.walk() if op.regions and op.has(Trait.WAITS_FOR_BLOCK))
    return not any(map(uniformity.splits_block, around))


def needs_mask(op: Op) -> bool:
    return any(inner.opcode is ops.ACTIVEMASK for inner in op.walk())


def _counts(kernel: Kernel) -> bool:
    return any(op.opcode is ops.BARRIER_COUNT for op in kernel.body.walk())


def _mark_before_masks(region: Region, needed: bool, marked: set[Op]) -> None:
    """Marks the ops after which a lane may go on to ask for the active mask."""
    for op in reversed(region.ops):
        if needed:
            marked.add(op)
        within = needs_mask(op)
        for inner in op.regions:
            _mark_before_masks(inner, needed or (within and op.opcode is ops.LOOP), marked)
        needed |= within


def _writes_beside_barriers(kernel: Kernel, uniformity: Uniformity) -> Iterator[Obstacle]:
    """Lanes that return early must write first, but LLVM chooses the order of the arms."""
    for op in kernel.body.walk():
        if op.opcode is ops.IF and uniformity.splits_warp(op):
            for arm, other in op.regions, op.regions[::-1]:
                waits = any(inner.has(Trait.WAITS_FOR_BLOCK) for inner in arm.ops)
                if waits and any(inner.has(Trait.WRITES) for inner in other.ops):
                    yield Obstacle(op, "some lanes write here while others reach a barrier")

"""What a compiled kernel takes of its target."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.ir import ops
from lanewise.ir.nodes import Kernel
from lanewise.ir.types import Type


@dataclass(frozen=True)
class Resources:
    """A figure that means nothing on the target is None."""

    registers: int | None
    """Of each thread, as are the stack and the spills."""
    stack_bytes: int
    spill_bytes: int | None
    shared_bytes: int
    """Of each block, without the launch's dynamic shared memory."""
    occupancy: float | None
    """The share of a multiprocessor's warps that can be resident."""


def allocated_bytes(kernel: Kernel, space: Type) -> int:
    allocations = (op for op in kernel.body.walk() if op.opcode is ops.ALLOC)
    distinct = {op.attribute for op in allocations if op.result.type is space}
    return sum(allocation.size or 0 for allocation in distinct)

"""Writes what a launch guarantees about its arguments into a tile kernel's parameters.

Legal: the launcher finds the facts of every launch, and runs a variant only where they hold.
"""

from __future__ import annotations

from collections.abc import Collection

from lanewise.ir import ops
from lanewise.ir.nodes import Kernel
from lanewise.ir.types import I32, I64
from lanewise.passes.launch_facts import SMALL_LIMIT

SMALL = range(-SMALL_LIMIT, SMALL_LIMIT)


def assume(kernel: Kernel, facts: Collection[int]) -> None:
    """At these positions, a pointer's array overlaps no other, and an integer is `SMALL`."""
    for op in kernel.body.ops:
        if op.opcode is ops.PARAM and op.attribute.position in facts:
            if op.result.type.kind == "pointer":
                op.attribute = op.attribute._replace(exclusive=True)
            elif op.result.type in (I32, I64):
                op.attribute = op.attribute._replace(lowest=SMALL[0], highest=SMALL[-1])

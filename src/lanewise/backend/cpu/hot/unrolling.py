"""Unrolls more than the general code can afford to.

Legal: as for any loop of a constant count.
"""

from __future__ import annotations

from collections.abc import Callable

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op
from lanewise.ir.ops import Trait
from lanewise.passes.editing import rewrite, size
from lanewise.passes.unroll import unrolled

_MAX_SIZE = 600
_MAX_PASSES = 16


def unroll_rounds(kernel: Kernel, known: Known) -> bool:
    """Gives each round of a tree, a scan or a sorting network a constant guard and distance."""

    def is_in_rounds(loop: Op) -> bool:
        has_distance = any(x.type.kind == "int" and x.number is not None for x in loop.operands[1:])
        return has_distance and loop.has(Trait.WAITS_FOR_BLOCK)

    return _unroll(kernel, is_in_rounds)


def unroll_short_loops(kernel: Kernel, known: Known) -> bool:
    """The passes of a window can then share their loads."""
    return _unroll(kernel, lambda loop: all(op.opcode is not ops.IF for op in loop.walk()))


def _unroll(kernel: Kernel, wanted: Callable[[Op], bool]) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        count = loop.operands[0].number
        if count is None or count > _MAX_PASSES or count * size(loop) > _MAX_SIZE:
            return False
        if loop.regions[0].breaks or not wanted(loop):
            return False
        builder.define(loop.results, unrolled(builder, loop, count))
        return True

    return rewrite(kernel.body, ops.LOOP, edit)

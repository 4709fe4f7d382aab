"""Unrolls innermost loops, so that several passes share one test and their loads overlap.

The copies must stay small: every load that the assembler moves up takes a register until its use.

Legal: each lane runs its passes in their order. A loop whose count lanes may disagree on holds no
op that depends on the active lanes, so it does not matter which passes run together.
"""

from __future__ import annotations

from lanewise.analysis.prover import divided_count
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.ops import Trait
from lanewise.passes.editing import rewrite
from lanewise.passes.unroll import unrolled, unrolled_by

# Sizes are in instructions of all the copies together.
_MAX_COMPLETE = 640
_MAX_PARTIAL = 192
_MAX_COPIES = 4
_MAX_COPIES_WITHOUT_REST = 16
_FOLDED = (ops.COPY, ops.YIELD, ops.OFFSET, ops.SEXT, ops.TRUNC, ops.BITCAST)
_LIBRARY_CALL = 24


def stepped(loop: Op, ranges: Ranges) -> tuple[Value, Value] | None:
    """The room and the positive step of a loop whose count takes a division by a variable.

    Most are grid-stride loops of a few passes, for which neither that nor unrolling would pay.
    They count the room down instead: `pass < room // step + 1` is `room - pass * step >= 0`.
    """
    room, step = divided_count(loop.operands[0]) or (None, None)
    is_stepped = room and step and step.number is None and ranges[step].low > 0
    return (room, step) if room and step and is_stepped else None


def unroll_completely(kernel: Kernel) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        count = loop.operands[0].number
        if count is None or not _is_plain(loop) or count * _size(loop) > _MAX_COMPLETE:
            return False
        builder.define(loop.results, unrolled(builder, loop, count))
        kernel.remark(loop.location, "unroll", f"this loop is unrolled: it has {count} passes")
        return True

    return rewrite(kernel.body, ops.LOOP, edit)


def unroll_partly(kernel: Kernel) -> bool:
    ranges = Ranges(kernel)

    def edit(builder: Builder, loop: Op) -> bool:
        count = loop.operands[0]
        if not _is_plain(loop) or stepped(loop, ranges):
            return False
        if count.number is None and loop.has(Trait.CONVERGENT):
            return False
        copies = _copies(loop)
        if copies == 1 or ranges[count].high < 2 * copies or count.number == ops.FOREVER:
            return False
        builder.define(loop.results, unrolled_by(builder, loop, copies, ranges))
        kernel.remark(loop.location, "unroll", f"this loop runs {copies} passes at a time")
        return True

    return rewrite(kernel.body, ops.LOOP, edit)


def _is_plain(loop: Op) -> bool:
    body = loop.regions[0]
    rare = (ops.LOOP, ops.BREAK_IF, ops.PRINT, ops.TRAP, ops.CHECK)
    return not any(op.opcode in rare for op in body.walk())


def _size(loop: Op) -> int:
    """Sums of integers mostly fold into addresses."""

    def size(op: Op) -> float:
        if op.opcode in (ops.ADD, ops.MUL):
            return 0.25
        return _LIBRARY_CALL if op.opcode is ops.MATH else op.opcode not in _FOLDED

    return max(round(sum(map(size, loop.regions[0].walk()))), 1)


def _copies(loop: Op) -> int:
    most = _MAX_COPIES if loop.operands[0].number is None else _MAX_COPIES_WITHOUT_REST
    fitting = min(_MAX_PARTIAL // _size(loop), most)
    return 1 << max(fitting.bit_length() - 1, 0)

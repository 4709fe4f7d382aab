"""Finds the 32-bit indices whose lanes may be taken to stay in step, though the index may wrap.

Widened loosely, each lane is its group's first lane plus its offset. That differs from the true
value by 2^32 in a lane that wrapped.

Legal: such an index is used only in addresses and bounds checks. A check tests for the wrap. An
access is in bounds, and so, in a small array, its index is too far from the limits to be mistaken.
"""

from __future__ import annotations

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.linear import Linear
from lanewise.analysis.uniformity import MAX_LOOSE_OFFSET
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import I32

_LINEAR = (ops.ADD, ops.SUB, ops.MUL, ops.OFFSET)
_SAFE = Interval(MAX_LOOSE_OFFSET - 2**31, 2**31 - 1 - MAX_LOOSE_OFFSET)


def loose_indices(known: Known) -> set[Value]:
    sources: dict[Value, set[Value]] = {}
    found, spoiled = set[Value](), set[Value]()
    for op in known.kernel.body.walk():
        used = [sources.get(operand, set()) for operand in op.operands]
        if _may_wrap(known, op):
            found.add(op.result)
            sources[op.result] = {op.result}
        elif op.opcode in _LINEAR:
            sources[op.result] = used[0] | used[1]
        elif any(used):
            spoiled.update(*used[1:], (x for x in used[0] if not _is_harmless(known, op, x)))
    return found - spoiled


def _may_wrap(known: Known, op: Op) -> bool:
    is_widening = op.opcode in (ops.SEXT, ops.ZEXT) and op.operands[0].type is I32
    return is_widening and (op.opcode is ops.ZEXT or not known.ranges[op.result].within(_SAFE))


def _is_harmless(known: Known, user: Op, index: Value) -> bool:
    """As a part of the first operand."""
    if user.opcode is ops.CHECK:
        return _is_plain_term(known.sums[user.operands[0]], index)
    if not user.opcode.traits & (Trait.READS | Trait.WRITES):
        return False
    root, offset = known.address(user.operands[0])
    reach = known.aliasing.reach(root)
    if reach is None or not _is_plain_term(offset, index):
        return False
    if root.op is None or root.op.opcode not in (ops.PARAM, ops.ALLOC):
        return False
    scale = offset.terms[index]
    rest = known.ranges.of_sum(offset.minus(Linear({index: scale})))
    return reach.plus(rest.scaled(-1)).within(_SAFE.scaled(scale))


def _is_plain_term(total: Linear, index: Value) -> bool:
    return index in total.terms and not any(x.op and x.op.opcode in _LINEAR for x in total.terms)

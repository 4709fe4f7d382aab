"""Finds the 32-bit indices whose lanes may be taken to stay in step, though the index may wrap.

Widened loosely, each lane is its group's first lane plus its offset. That differs from the true
value by 2^32 in a lane that wrapped.

Legal: such an index is used only in addresses and bounds checks. An access is in bounds, so where
the array is small and little is added to the index, that is too far from the limits to be mistaken.
Any other access, and every check, tests for the wrap.
"""

from __future__ import annotations

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.linear import Linear
from lanewise.analysis.uniformity import MAX_LOOSE_OFFSET, Uniformity
from lanewise.backend.cpu.opcodes import PREFETCH, STREAM
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import I32

_LINEAR = (ops.ADD, ops.SUB, ops.MUL, ops.OFFSET)
_SAFE = Interval(MAX_LOOSE_OFFSET - 2**31, 2**31 - 1 - MAX_LOOSE_OFFSET)


class Looseness:
    def __init__(self, known: Known) -> None:
        self._known = known
        self.indices: set[Value] = set()
        self.to_test: dict[Op, dict[Value, int]] = {}
        """The indices that may be wrong in an op's first operand, each with its factor there."""
        sources: dict[Value, set[Value]] = {}
        spoiled = set[Value]()
        for op in known.kernel.whole_body.walk():
            used = [sources.get(operand, set()) for operand in op.operands]
            if self._may_wrap(op):
                self.indices.add(op.result)
                sources[op.result] = {op.result}
            elif op.opcode in _LINEAR:
                sources[op.result] = used[0] | used[1]
            elif any(used) and op.opcode is not PREFETCH:
                spoiled.update(*used[1:], (x for x in used[0] if not self._may_use(op, x, sources)))
        self.indices -= spoiled

    def give_up_untestable(self, spreads: Uniformity) -> bool:
        """Only an access whose lanes lie apart in a known way has a second way to run."""
        # A spread of which nothing is known counts as flat.
        addresses = {
            op: spreads[op.operands[0]] for op in self.to_test if op.opcode is not ops.CHECK
        }
        lost = {
            x for op, at in addresses.items() if at.flat for x in self.to_test[op]
        } & self.indices
        self.indices -= lost
        return bool(lost)

    def _may_wrap(self, op: Op) -> bool:
        if op.opcode not in (ops.SEXT, ops.ZEXT) or op.operands[0].type is not I32:
            return False
        return op.opcode is ops.ZEXT or not self._known.ranges[op.result].within(_SAFE)

    def _may_use(self, user: Op, index: Value, sources: dict[Value, set[Value]]) -> bool:
        """As a part of the first operand."""
        known, first = self._known, user.operands[0]
        if user.opcode is ops.CHECK:
            root, total = None, known.sums[first]
        elif user.opcode.traits & (Trait.READS | Trait.WRITES):
            root, total = known.address(first)
        else:
            return False
        others = (x for x in (*total.terms, root) if x and x is not index)
        if index not in total.terms or any(index in sources.get(x, ()) for x in others):
            return False
        if root and self._is_far_from_limits(root, total, index):
            return True
        self.to_test.setdefault(user, {})[index] = total.terms[index]
        return user.opcode in (ops.CHECK, ops.LOAD, ops.STORE, STREAM)

    def _is_far_from_limits(self, root: Value, offset: Linear, index: Value) -> bool:
        reach, scale = self._known.aliasing.reach(root), offset.terms[index]
        if reach is None or root.op is None or root.op.opcode not in (ops.PARAM, ops.ALLOC):
            return False
        rest = self._known.ranges.of_sum(offset.minus(Linear({index: scale})))
        return reach.plus(rest.scaled(-1)).within(_SAFE.scaled(scale))

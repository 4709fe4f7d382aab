"""Tells, during a forward walk, whether memory may have changed between two accesses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from lanewise.analysis.aliasing import alias_class
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Opcode, Trait
from lanewise.ir.polling import may_wait
from lanewise.ir.types import Type

_WRITES, _ORDERS = int(Trait.WRITES), int(Trait.ORDERS)


class MemoryVersions:
    def __init__(self) -> None:
        self._writes: Counter[object] = Counter()
        """By alias class. Those that may reach anything are under None."""
        self._total = 0

    def contents(self, address: Value, type: Type) -> object:
        """Equal for two loads that give the same bits. A pointer is never read as a number."""
        group = _class_of(address)
        writes = self._total if group is None else self._writes[group]
        return address, type if type.kind == "pointer" else type.bits, self._writes[None], writes

    def note(self, opcode: Opcode, operands: Sequence[Value]) -> None:
        traits = int(opcode.traits)
        if traits & (_WRITES | _ORDERS):
            self._total += 1
            self._writes[None if traits & _ORDERS else _class_of(operands[0])] += 1

    def note_loop(self, loop: Op) -> None:
        """Takes in what earlier passes may have done."""
        for op in loop.walk():
            self.note(op.opcode, op.operands)
            self._writes[None] += op.opcode is ops.LOOP and may_wait(op)


def _class_of(address: Value) -> object:
    while parts := address.made_by(ops.OFFSET) or address.made_by(ops.COPY):
        address = parts[0]
    op = address.op
    return alias_class(op.attribute) if op and op.opcode in (ops.PARAM, ops.ALLOC) else None

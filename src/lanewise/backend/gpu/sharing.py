"""What LLVM may assume of memory that other threads can reach."""

from __future__ import annotations

from lanewise.analysis.aliasing import Aliasing
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import LOCAL


class Sharing:
    def __init__(self, kernel: Kernel, polls: bool) -> None:
        self._aliasing = Aliasing(kernel)
        everything = list(kernel.body.walk())
        self._read, self._written = (
            self._distinct([op.operands[0] for op in everything if op.opcode.traits & trait])
            for trait in (Trait.READS, Trait.WRITES)
        )
        self._unseen_writes = any(op.opcode is ops.PTX_ORDER for op in everything)
        self._orders = polls or any(op.opcode.traits & Trait.ORDERS for op in everything)
        self._signals = polls or any(
            op.opcode is ops.FENCE and op.attribute != "block" for op in everything
        )

    def _distinct(self, pointers: list[Value]) -> list[Value]:
        return list({frozenset(self._aliasing.origins(x)): x for x in pointers}.values())

    def _reaches(self, pointers: list[Value], pointer: Value) -> bool:
        return any(self._aliasing.may_overlap(pointer, other) for other in pointers)

    def is_written(self, pointer: Value) -> bool:
        return self._reaches(self._written, pointer)

    def is_fixed(self, pointer: Value) -> bool:
        """Whether it may be read through the cache that does not see writes."""
        return not (self._signals or self._unseen_writes or self.is_written(pointer))

    def attributes(self, parameter: Value) -> list[str]:
        """LLVM moves accesses through a `noalias` pointer across barriers and fences."""
        assert parameter.op is not None
        if self.is_fixed(parameter):
            return ["noalias", "readonly"]
        named = all(None not in self._aliasing.origins(x) for x in self._read + self._written)
        return (
            ["noalias"] if parameter.op.attribute.exclusive and named and not self._orders else []
        )

    def is_volatile(self, pointer: Value) -> bool:
        """Where threads signal through memory, each access to what they exchange must happen."""
        return (
            self._signals
            and pointer.type is not LOCAL
            and self.is_written(pointer)
            and self._reaches(self._read, pointer)
        )

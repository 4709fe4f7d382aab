"""The state of a thread as translation walks the code: the IR value that each register holds."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from lanewise.errors import Dim3
from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.syntax import PRED, Module, Register, Variable
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.types import I32, I64, Type, integer

CARRY = Register("carry", PRED)
"""The flag that `add.cc` writes and `addc` reads."""

Changes = dict[Register, Value]


class Machine:
    def __init__(self, module: Module, block: Dim3, warp_size: int) -> None:
        self.module = module
        self.block = block
        self.warp_size = warp_size
        self.lanes = warp_size if module.is_hip else 32
        """The width of a warp as the source sees it. One of the machine's may hold two."""
        self.builder = Builder()
        self.values: dict[Register, Value] = {}
        self.instructions = 0
        """How many have been emitted."""
        self.fusable: set[Op] = set()
        """The multiplies that may become part of a fused multiply-add."""
        self.variables: dict[Hashable, Variable] = {}
        """Memory that instructions keep for themselves, under keys of their choosing."""
        self.zeroed: list[Variable] = []
        """Shared variables of 32-bit words that must be zero when the block starts."""
        self.overwritten: list[dict[Register, Value | None]] = [{}]
        """What registers held on entry to each open scope that has since written them."""

    def assign(self, register: Register, value: Value) -> None:
        self.overwritten[-1].setdefault(register, self.values.get(register))
        self.values[register] = value

    @contextmanager
    def scope(self) -> Iterator[Changes]:
        """Undoes the assignments within it, and leaves them in the dictionary that it gave."""
        changes: Changes = {}
        self.overwritten.append({})
        yield changes
        for register, before in self.overwritten.pop().items():
            changes[register] = self.values.pop(register)
            if before is not None:
                self.values[register] = before

    def lane(self) -> Value:
        lane = self.builder.value(ops.LANE_ID)
        if self.lanes == self.warp_size:
            return lane
        return self.builder.value(ops.AND, lane, constant(I32, self.lanes - 1))

    def address_of(self, variable: Variable) -> Value:
        return self.builder.append(accesses.ADDRESS, (), [I64], variable).result

    def convert(self, value: Value, to: Type, signed: bool = False) -> Value:
        """The same bits as another type: cut off, or extended, where the widths differ."""
        if value.type is to:
            return value
        if value.type.bits == to.bits:
            (source,) = value.made_by(ops.BITCAST) or [value]
            return source if source.type is to else self.builder.value(ops.BITCAST, source, type=to)
        bits = self.convert(value, integer(value.type.bits))
        resize = ops.TRUNC if to.bits < value.type.bits else ops.SEXT if signed else ops.ZEXT
        return self.convert(self.builder.value(resize, bits, type=integer(to.bits)), to)

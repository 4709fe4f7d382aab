"""The state of a thread as translation walks the code: the IR value that each register holds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.syntax import B64, PRED, Module, Register, Variable
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.types import I32, I64, Type, integer

CARRY = Register("carry", PRED)
"""The flag that `add.cc` writes and `addc` reads."""

Changes = dict[Register, Value]


class Machine:
    def __init__(self, module: Module, warp_size: int, target: str, checks: bool) -> None:
        self.module = module
        self.target = target
        self.is_nvidia = target.startswith("sm_")
        self.checks = checks
        """Whether the target's code will keep the bounds checks."""
        self.warp_size = warp_size
        self.lanes = warp_size if module.is_hip else 32
        """The width of a warp as the source sees it. One of the machine's may hold two."""
        self.builder = Builder()
        self.values: dict[Register, Value] = {}
        self.instructions = 0
        """How many have been emitted."""
        self.unmodelled: set[Op] = set()
        """The instructions that pass through although nothing here knows what they do."""
        self.factors: dict[Value, tuple[Value, Value]] = {}
        """Those of each product that may become part of a fused multiply-add."""
        self.flushed: set[Value] = set()
        """Floats that are known not to be subnormal."""
        self.saturated: set[Value] = set()
        """Floats that are known to be from zero to one."""
        self.scratch: dict[str, Variable] = {}
        """Memory that instructions keep for themselves. It is zero when the block starts."""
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

    def address_of_scratch(self, name: str, space: str, words: int) -> Value:
        fresh = Variable(name, space, B64, words, 8, True, self.builder.location)
        return self.address_of(self.scratch.setdefault(name, fresh))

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

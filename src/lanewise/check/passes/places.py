"""Finds the allocation and the offset of each access, and lays out the cells that shadow them.

A cell stands for a granule of memory: as many bytes as the narrowest access that may reach it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from lanewise.analysis.aliasing import ARGUMENTS, Aliasing, Origin, alias_class
from lanewise.check.passes.probes import Extra, Probes
from lanewise.ir import ops
from lanewise.ir.expression import Expr, break_if, loop
from lanewise.ir.nodes import TRUE, Op
from lanewise.ir.ops import Allocation, Parameter, Trait
from lanewise.ir.signature import Argument, ArrayArgument
from lanewise.ir.types import BOOL, I64, LOCAL, SHARED
from lanewise.passes.launch_facts import Fact, leaves

TAINT_BYTES = 4


class Span(IntEnum):
    """A row of `Extra.SPANS`: one for each array argument, then each exposed one, then zeros."""

    LOW = 0
    SIZE = 1
    BIAS = 2
    """Added to an address before it is divided by the granule, to give a cell."""


class Layout(NamedTuple):
    """The cells of static shared memory come first, then the dynamic, then those of the arrays."""

    shared_cells: int
    taint_bytes: int
    """Of static shared memory, which the dynamic follows."""
    dynamic_granule: int
    granules: list[int]
    """For each array argument, or zero if the kernel only reads it."""
    exposed_granule: int


class Place(NamedTuple):
    origin: Origin
    is_here: Expr
    offset: Expr
    """Into an allocation. Otherwise, the address plus its span's bias."""


def taint_scale(granule: int) -> int:
    """The bytes of taint for each byte of memory."""
    return max(TAINT_BYTES // granule, 1)


class Places:
    def __init__(self, probes: Probes, types: Sequence[Argument], facts: Sequence[Fact]) -> None:
        self.probes, self.aliasing = probes, Aliasing(probes.kernel)
        self.arrays = {
            position: (leaf, fact)
            for (position, leaf), fact in zip(leaves(types), facts, strict=True)
            if isinstance(leaf, ArrayArgument)
        }
        self.spaces = {op.attribute: op.result.type for op in probes.own if op.opcode is ops.ALLOC}
        self.accesses = {op: op.moved.type.size for op in probes.own if op.opcode in ops.ACCESSES}
        self._all_overlap = any(None in self.origins(op) for op in self.accesses)
        self._granules: dict[object, int] = {}
        self._written: set[object] = set()
        for op, size in self.accesses.items():
            for group in map(self.group, self.origins(op)):
                self._granules[group] = min(size, self._granules.get(group, size))
                if op.opcode.traits & Trait.WRITES:
                    self._written.add(group)
        self._starts: dict[object, tuple[int, int]] = {}
        self.layout = self._lay_out()

    def origins(self, access: Op) -> list[Origin]:
        found = self.aliasing.origins(access.operands[0])
        if None in found:
            found = {origin for origin in found if not isinstance(origin, Parameter)}
        return sorted(found, key=repr)

    def group(self, origin: Origin) -> object:
        """The same for all origins that may share bytes."""
        if origin is None or (self._all_overlap and isinstance(origin, Parameter)):
            return ARGUMENTS
        return alias_class(origin)

    def granule(self, origin: Origin) -> int:
        return self._granules[self.group(origin)]

    def may_race(self, origin: Origin) -> bool:
        is_private = isinstance(origin, Allocation) and self.spaces[origin] is not SHARED
        return self.group(origin) in self._written and not is_private

    def starts_undefined(self, origin: Origin) -> bool:
        """The scratch memory that tiles are lowered to is not the author's, and is left alone."""
        return self.spaces.get(origin) in (SHARED, LOCAL)

    def first_cell(self, origin: Origin) -> int:
        return self._starts[self.group(origin)][0] if isinstance(origin, Allocation) else 0

    def first_taint(self, origin: Allocation) -> int:
        return self._starts[self.group(origin)][1]

    def _lay_out(self) -> Layout:
        cells = taint_bytes = 0
        for allocation, space in self.spaces.items():
            if space is SHARED and allocation in self._granules:
                self._starts[allocation] = cells, taint_bytes
                granule = self.granule(allocation)
                cells += (count := allocation.size // granule + 1)
                taint_bytes += -(-count * granule * taint_scale(granule) // 64) * 64
        self._starts["dynamic"] = cells, taint_bytes
        *granules, exposed = (
            self.granule(origin) if self.may_race(origin) else 0
            for origin in (*map(self._parameter, self.arrays), None)
        )
        return Layout(cells, taint_bytes, self._granules.get("dynamic", 0), granules, exposed)

    def _parameter(self, position: int) -> Parameter:
        return Parameter(position, "", exclusive=Fact.EXCLUSIVE in self.arrays[position][1])

    def name(self, origin: Origin) -> str:
        if origin is None:
            return "global memory"
        if "__local_depot" in origin.name:
            return "a local array"
        return origin.name if " " in origin.name or "`" in origin.name else f"`{origin.name}`"

    # Code

    def of(self, access: Op, origins: Sequence[Origin]) -> Iterator[Place]:
        """Where the access is, if it is in one of these of its origins."""
        probes, is_sure = self.probes, len(self.origins(access)) == 1
        pointer = probes.of(access.operands[0])
        for origin in origins:
            if origin is None:
                yield self._look_up(pointer.bits())
                continue
            if isinstance(origin, Allocation):
                offset = start = self._offset(pointer, origin)
                size = self.size(origin)
            else:
                row = probes.number([*self.arrays].index(origin.position))
                with probes.at_start():
                    low, size, bias = self._span(row)
                start, offset = pointer.bits() - low, pointer.bits() + bias
            is_here = probes.of(TRUE) if is_sure else probes.op(ops.ULT, start, size)
            yield Place(origin, is_here, offset)

    def size(self, allocation: Allocation) -> Expr:
        if allocation.size is None:
            return self.probes.op(ops.DYNAMIC_SHARED_SIZE)
        return self.probes.number(allocation.size)

    def _offset(self, pointer: Expr, allocation: Allocation) -> Expr:
        """Where it can, this leaves the address alone, so that an array can live in registers."""
        probes, op = self.probes, pointer.value.op
        if op and op.opcode in (ops.OFFSET, ops.COPY):
            before = self._offset(probes.of(op.operands[0]), allocation)
            return before + probes.of(op.operands[1]) if op.opcode is ops.OFFSET else before
        if op and op.opcode is ops.ALLOC:
            return probes.number(0)
        start = probes.op(ops.ALLOC, type=self.spaces[allocation], attribute=allocation)
        return pointer.bits() - start.bits()

    def _span(self, row: Expr) -> list[Expr]:
        probes = self.probes
        start = probes.offset(probes.extras[Extra.SPANS], row * (8 * len(Span)))
        return [probes.offset(start, 8 * field).convert(ops.LOAD, I64) for field in Span]

    def _look_up(self, address: Expr) -> Place:
        def try_row(row: Expr, *unchanged: Expr) -> Sequence[Expr]:
            low, size, bias = self._span(row)
            is_here = self.probes.op(ops.ULT, address - low, size)
            break_if(is_here | low.equals(0), is_here, address + bias)
            return unchanged

        return Place(None, *loop(2**31, [self.probes.number(0, BOOL), address], try_row))

"""Storage for the values that control flow merges: the results of branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.backend.cpu.lanes import Lanes, Parts
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Operand, bits_of, literal
from lanewise.ir.nodes import Value, is_undefined
from lanewise.ir.types import BOOL


class Cell:
    """Holds one operand: on the stack, which LLVM turns into a register, or once for each warp."""

    def __init__(self, lanes: Lanes, zero: Operand, per_warp: bool) -> None:
        self.frame, self.f, self.zero = lanes.frame, lanes.f, zero
        size = max(bits_of(zero.element) // 8, 1) * max(zero.width, 1)
        self.place = self.frame.reserve_per_warp(size) if per_warp else self.f.variable(zero)

    def _address(self) -> Operand:
        return self.frame.in_warp_area(self.place) if isinstance(self.place, int) else self.place

    def read(self) -> Operand:
        return self.f.load(self.zero.element, self._address(), self.zero.width)

    def write(self, operand: Operand) -> None:
        self.f.store(self._address(), operand)


class Variable:
    """Holds a value in the form that its spread calls for."""

    def __init__(self, lanes: Lanes, value: Value, per_warp: bool = False) -> None:
        self.lanes, self.value, self.spread = lanes, value, lanes.spreads[value]
        element = element_of(value.type)
        if not self.spread.varying:
            zeros = [literal(element, 0)] * (lanes.width // self.spread.group)
        else:
            zeros = [
                lanes.everyone.like(0) if value.type is BOOL else literal(element, 0, lanes.width)
            ]
        self.cells = [Cell(lanes, zero, per_warp) for zero in zeros]

    def read(self) -> Parts:
        return [cell.read() for cell in self.cells]

    def write(self, parts: Parts) -> None:
        for cell, part in zip(self.cells, parts, strict=True):
            cell.write(part)

    def assign(self, source: Value, where: Operand | None) -> None:
        """With `where`, the other lanes keep what they hold."""
        lanes, f = self.lanes, self.lanes.f
        if not self.spread.varying:
            firsts = range(0, lanes.width, self.spread.group)
            self.write([lanes.scalar(source, lane) for lane in firsts])
        elif source.type is BOOL:
            new = lanes.bits(source)
            self.write([lanes.blend(where, new, self.read()[0]) if where else new])
        else:
            new = lanes.vector(source)
            self.write([f.select(lanes.to_vector(where), new, self.read()[0]) if where else new])


def assign_all(
    variables: Sequence[Variable], sources: Sequence[Value], where: Operand | None = None
) -> None:
    for variable, source in zip(variables, sources, strict=True):
        if not is_undefined(source):
            variable.assign(source, where)

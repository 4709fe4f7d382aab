"""`.param` variables as registers, so that a pointer is still known after it is passed to a call.

Each is cut into cells wherever an access to it begins or ends. One whose address is taken lives in
memory instead.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from lanewise.errors import CompileError
from lanewise.frontend.ptx.step import Step
from lanewise.frontend.ptx.syntax import (
    TYPES,
    VECTORS,
    Address,
    Function,
    Instruction,
    Operand,
    Register,
    Variable,
    leaves,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, undefined
from lanewise.ir.types import Type, integer

Piece = tuple[int, Value]
"""Some bytes of a parameter, after their offset."""


def _span(instruction: Instruction) -> tuple[Variable, range] | None:
    """The variable that an `ld.param` or `st.param` names, and each element's offset."""
    if instruction.opcode not in ("ld", "st") or len(instruction.operands) < 2:
        return None
    place = instruction.operands[instruction.opcode == "ld"]
    if isinstance(place, Address) and isinstance(place.base, Variable):
        size = next((TYPES[x].size for x in instruction.modifiers if x in TYPES), 0)
        count = next((VECTORS[x] for x in instruction.modifiers if x in VECTORS), 1)
        if size and place.base.space == "param":
            return place.base, range(place.offset, place.offset + size * count, size)
    return None


class Cells:
    def __init__(self, function: Function) -> None:
        cuts: dict[Variable, set[int]] = defaultdict(set)
        self.in_memory: set[Variable] = set()
        for instruction in function.instructions:
            if span := _span(instruction):
                variable, offsets = span
                if offsets.start < 0 or offsets.stop > variable.size:
                    problem = f"malformed PTX: `{instruction.text}` is outside its parameter"
                    raise CompileError(problem, "", instruction.location)
                cuts[variable].update(offsets, [offsets.stop])
            elif instruction.opcode != "call":
                named = (x for operand in instruction.operands[1:] for x in leaves(operand))
                self.in_memory.update(
                    x for x in named if type(x) is Variable and x.space == "param"
                )
        self._cells = {
            variable: [cell for gap in pairwise(sorted(places)) for cell in cut_into_cells(*gap)]
            for variable, places in cuts.items()
            if variable not in self.in_memory
        }

    def of(self, variable: Variable, offsets: range | None = None) -> list[tuple[int, Register]]:
        cells = self._cells.get(variable, [])
        if offsets is None:
            return cells
        ends = (
            bisect_left(cells, x, key=lambda cell: cell[0]) for x in (offsets.start, offsets.stop)
        )
        return cells[slice(*ends)]

    def touched_by(self, instruction: Instruction) -> list[Register]:
        span = _span(instruction)
        return [register for _, register in self.of(*span)] if span else []

    def within(self, operands: Iterable[Operand]) -> list[Register]:
        named = [x for operand in operands for x in leaves(operand) if isinstance(x, Variable)]
        return [register for variable in named for _, register in self.of(variable)]

    def access(self, s: Step) -> None:
        """An `ld.param` or `st.param` that touches cells."""
        span, type = _span(s.instruction), s.type()
        assert span is not None
        variable, offsets = span
        elements = zip(offsets, s.items(int(s.opcode == "st"), len(offsets)), strict=True)
        if s.opcode == "st":
            self.write(s, variable, [(at, s.read(x, type)) for at, x in elements], offsets)
            return
        pieces = self.read(s, variable, offsets)
        for at, register in elements:
            s.write(register, extract(s, pieces, at, type.ir), type.signed)

    def read(self, s: Step, holder: Operand, offsets: range | None = None) -> list[Piece]:
        """The contents of a parameter, or of the register or number that stands for one."""
        if not isinstance(holder, Variable):
            return [(0, s.read_as_is(holder))]
        if holder in self.in_memory:
            base = s.machine.address_of(holder)
            return [
                (at, s.load("param", s.op(ops.ADD, base, at), cell.type.ir)[0])
                for at, cell in cut_into_cells(0, holder.size)
            ]
        return [(at, s.read_as_is(cell)) for at, cell in self.of(holder, offsets)]

    def write(
        self, s: Step, holder: Operand, pieces: Sequence[Piece], offsets: range | None = None
    ) -> None:
        if not isinstance(holder, Variable):
            s.write(holder, pieces[0][1] if pieces else s.read_as_is(holder))
        elif holder in self.in_memory:
            for at, value in pieces:
                s.store("param", s.op(ops.ADD, s.machine.address_of(holder), at), value)
        else:
            exact = dict(pieces)
            for at, cell in self.of(holder, offsets):
                fits = at in exact and exact[at].type.bits == cell.type.bits
                s.machine.assign(cell, exact[at] if fits else extract(s, pieces, at, cell.type.ir))


def cut_into_cells(start: int, stop: int) -> Iterable[tuple[int, Register]]:
    while start < stop:
        size = next(n for n in (8, 4, 2, 1) if start + n <= stop and start % n == 0)
        yield start, Register("parameter", TYPES[f"b{8 * size}"])
        start += size


def extract(s: Step, pieces: Sequence[Piece], offset: int, type: Type) -> Value:
    """The value that these pieces hold at an offset. Bytes that none of them covers are zero."""
    bits, parts = integer(type.bits), []
    for start, value in pieces:
        if start == offset and value.type.bits >= type.bits:
            return s.convert(value, type)
        if start < offset < start + value.type.size:
            whole = s.convert(value, integer(value.type.bits))
            parts.append(s.convert(s.op(ops.LSHR, whole, 8 * (offset - start)), bits))
        elif offset <= start < offset + type.size:
            parts.append(s.op(ops.SHL, s.convert(value, bits), 8 * (start - offset)))
    total = parts.pop() if parts else undefined(bits)
    for part in parts:
        total = s.op(ops.OR, total, part)
    return s.convert(total, type)

"""How a warp holds a matrix in its registers.

A matrix is cut into tiles of 8 lines. Lane `4 * line + part` holds the `part`th quarter of its line
in each tile. The lines are rows, except in the right-hand factor B, where they are columns.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.frontend.ptx.instructions.warps import to_machine
from lanewise.frontend.ptx.step import Step
from lanewise.ir import ops
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import constant
from lanewise.ir.types import F32, F64, I32, Type

LINES, PARTS = 8, 4
ELEMENT_BITS = {
    "b1": 1,
    "s4": 4,
    "u4": 4,
    "s8": 8,
    "u8": 8,
    "e4m3": 8,
    "e5m2": 8,
    "f16": 16,
    "bf16": 16,
    "tf32": 32,
    "f32": 32,
    "s32": 32,
    "f64": 64,
}
_MAX_EXTENTS = 32, 32, 256


class Shape(NamedTuple):
    m: int
    n: int
    k: int


def take_shape(s: Step) -> Shape:
    for modifier in s.modifiers:
        if found := re.fullmatch(r"m(\d{1,3})n(\d{1,3})k(\d{1,3})", modifier):
            shape = Shape(*map(int, found.groups()))
            if all(0 < x <= most for x, most in zip(shape, _MAX_EXTENTS, strict=True)):
                s.need(modifier)
                return shape
    raise s.unmodelled()


class Fragment(NamedTuple):
    type: str
    tiles: list[tuple[int, int]]
    """The first line of each tile, and its first place along the line, in the registers' order."""
    run: int
    """How many consecutive elements a lane holds of each tile."""

    @classmethod
    def of(cls, s: Step, matrix: str, shape: Shape, type: str) -> Fragment:
        m, n, k = shape
        lines, length = {"a": (m, k), "b": (n, k)}.get(matrix, (m, n))
        run = max(32 // ELEMENT_BITS[type], 1) if matrix in "ab" else 2
        if (
            lines % LINES
            or length % (PARTS * run)
            or (matrix not in "ab" and ELEMENT_BITS[type] < 16)
        ):
            raise s.unmodelled()
        tiles = [(x, y) for y in range(0, length, PARTS * run) for x in range(0, lines, LINES)]
        return cls(type, sorted(tiles) if matrix == "b" else tiles, run)

    @property
    def bits(self) -> int:
        return ELEMENT_BITS[self.type]

    @property
    def register(self) -> Type:
        return {"f32": F32, "f64": F64}.get(self.type, I32)

    @property
    def registers_per_tile(self) -> int:
        return self.run * self.bits // self.register.bits

    @property
    def registers(self) -> int:
        return len(self.tiles) * self.registers_per_tile

    def named_registers(self, s: Step, matrix: str) -> int:
        """`wmma` pads a float16 factor to eight registers with copies."""
        return 8 if s.opcode == "wmma" and self.type == "f16" and matrix in "ab" else self.registers

    def read(self, s: Step, position: int, matrix: str) -> list[list[Expr]]:
        """The registers of each tile."""
        items = s.items(position, self.named_registers(s, matrix))
        if len(items) < self.registers:
            raise s.unmodelled()
        values = [Expr(s.builder, s.read(x, self.register)) for x in items[: self.registers]]
        return chunks(values, self.registers_per_tile)

    def write(self, s: Step, matrix: str, values: list[Expr]) -> None:
        for n, item in enumerate(s.items(0, self.named_registers(s, matrix))):
            s.write(item, values[n % len(values)].value)


def chunks(values: Sequence[Expr], size: int) -> list[list[Expr]]:
    return [list(values[start : start + size]) for start in range(0, len(values), size)]


class Warp:
    """The 32 lanes that share a matrix. The machine's warp may hold two such."""

    def __init__(self, s: Step) -> None:
        s.need("sync")
        s.take("aligned")
        self.s, self.mask = s, to_machine(s, constant(I32, -1))
        machine_lane = Expr(s.builder, s.op(ops.LANE_ID))
        self.lane, self.part = machine_lane & 31, machine_lane & PARTS - 1
        self.line = self.lane >> 2
        self._first = machine_lane & 32 if s.machine.warp_size > 32 else None

    def _shuffle(self, mode: str, x: Expr, operand: Expr) -> Expr:
        moved = self.s.op(ops.SHUFFLE, self.mask, x.value, operand.value, attribute=mode)
        return Expr(x.builder, moved)

    def fetch(self, x: Expr, lane: Expr) -> Expr:
        return self._shuffle("index", x, lane + self._first if self._first else lane)

    def from_next_lane(self, x: Expr) -> Expr:
        return self._shuffle("down", x, self.lane.like(1))

    def synchronize(self) -> None:
        self.s.builder.effect(ops.SYNCWARP, self.mask)

"""The signed range of an integer op's result, from those of its operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.nodes import ANY_BLOCK, Kernel, Op, Value
from lanewise.ir.types import Type

MAX_SHARED_BYTES = 227 * 1024
MAX_ADDRESS = 2**60
"""Of an array that a launch is given. Processors have 57 bits, and some a tag of 4 above 56."""


class Interval(NamedTuple):
    low: int
    high: int

    @staticmethod
    def of(type: Type) -> Interval:
        return Interval(type.lowest, type.highest)

    def fits(self, type: Type) -> bool:
        return type.lowest <= self.low and self.high <= type.highest

    def within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high

    def or_wrapped(self, type: Type) -> Interval:
        return self if self.fits(type) else Interval.of(type)

    def plus(self, other: Interval) -> Interval:
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, other: Interval) -> Interval:
        return _corners(int.__mul__, self, other)

    def scaled(self, by: int) -> Interval:
        return self.times(Interval(by, by))

    def union(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def meet(self, other: Interval) -> Interval:
        """Where the two are disjoint the code cannot be reached, and either will do."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else self


def _corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    corners = [function(x, y) for x in a for y in b]
    return Interval(min(corners), max(corners))


def _floordiv(a: Interval, b: Interval) -> Interval | None:
    if b.low < 0:
        return None
    quotient = _corners(int.__floordiv__, a, Interval(max(b.low, 1), max(b.high, 1)))
    return quotient if b.low else quotient.union(Interval(0, 0))


def _remainder(a: Interval, b: Interval) -> Interval | None:
    return Interval(0, max(b.high - 1, 0)) if b.low >= 0 else None


def _and(a: Interval, b: Interval) -> Interval | None:
    limits = [operand.high for operand in (a, b) if operand.low >= 0]
    return Interval(0, min(limits)) if limits else None


def _or(a: Interval, b: Interval) -> Interval | None:
    ones = (1 << max(a.high, b.high).bit_length()) - 1
    return Interval(0, ones) if a.low >= 0 and b.low >= 0 else None


def _shift(function: Callable[[int, int], int]) -> Callable[..., Interval | None]:
    return lambda a, b: _corners(function, a, b) if b.low >= 0 and b.high < 64 else None


_BINARY: dict[ops.Opcode, Callable[[Interval, Interval], Interval | None]] = {
    ops.ADD: Interval.plus,
    ops.SUB: lambda a, b: Interval(a.low - b.high, a.high - b.low),
    ops.MUL: Interval.times,
    ops.FLOORDIV: _floordiv,
    ops.FLOORMOD: _remainder,
    ops.UREM: _remainder,
    ops.MIN: lambda a, b: _corners(min, a, b),
    ops.MAX: lambda a, b: _corners(max, a, b),
    ops.AND: _and,
    ops.OR: _or,
    ops.XOR: _or,
    ops.SHL: _shift(int.__lshift__),
    ops.ASHR: _shift(int.__rshift__),
}


def transfer(op: Op, operands: list[Interval], kernel: Kernel) -> Interval:
    """`operands` has the interval of each integer operand."""
    type = op.result.type
    rule = _BINARY.get(op.opcode)
    result = rule(*operands) if rule else _other(op, operands, kernel)
    return result.or_wrapped(type) if result else Interval.of(type)


def _is_array(value: Value) -> bool:
    return value.type.kind == "pointer" and value.op is not None and value.op.opcode is ops.PARAM


def _other(op: Op, operands: list[Interval], kernel: Kernel) -> Interval | None:
    match op.opcode:
        case ops.SEXT | ops.TRUNC | ops.COPY:
            return operands[0]
        case ops.ZEXT:
            unsigned = Interval(0, (1 << op.operands[0].type.bits) - 1)
            return operands[0] if operands[0].low >= 0 else unsigned
        case ops.SELECT:
            return operands[1].union(operands[2])
        case ops.LSHR if 0 < operands[1].low < op.result.type.bits:
            return Interval(0, (1 << op.result.type.bits - operands[1].low) - 1)
        case ops.POPCOUNT | ops.CLZ | ops.CTZ:
            return Interval(0, op.result.type.bits)
        case ops.PARAM if op.attribute.lowest is not None:
            return Interval(op.attribute.lowest, op.attribute.highest)
        case ops.BITCAST if _is_array(op.operands[0]):
            return Interval(0, MAX_ADDRESS)
        case ops.THREAD_IDX:
            return Interval(0, kernel.block[op.attribute] - 1)
        case ops.BLOCK_DIM:
            extent = kernel.block[op.attribute]
            return Interval(1 if kernel.block == ANY_BLOCK else extent, extent)
        case ops.BLOCK_IDX:
            return Interval(0, kernel.max_grid[op.attribute] - 1)
        case ops.GRID_DIM:
            return Interval(1, kernel.max_grid[op.attribute])
        case ops.LANE_ID:
            return Interval(0, kernel.warp_size - 1)
        case ops.WARP_ID:
            return Interval(0, kernel.warps - 1)
        case ops.DYNAMIC_SHARED_SIZE:
            return Interval(0, MAX_SHARED_BYTES)
        case ops.BARRIER_COUNT:
            return Interval(0, kernel.threads)
    return None

"""Division by a number that is the same for a whole launch, as a multiplication.

A GPU has no divider. The host works out a multiplier and shifts for each launch, and passes them
as further parameters. The method is Granlund and Montgomery's, for 32 unsigned bits.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from lanewise.analysis.intervals import Interval
from lanewise.analysis.ranges import Ranges
from lanewise.backend.gpu.code import GRID_POSITIONS, EntryParameter
from lanewise.backend.gpu.unrolling import stepped
from lanewise.backend.llvm.writer import Function, Operand
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.types import I32, I64

_UNSIGNED = (ops.UDIV, ops.UREM)
_MAX_DIVISORS = 16
_MAX_HOST_OPS = 16


class Magic(NamedTuple):
    multiplier: int
    shift: int
    """All of it, for a dividend of 31 bits. One of 32 bits is shifted in two steps."""
    first_shift: int
    second_shift: int


@lru_cache(maxsize=1024)
def magic(divisor: int) -> Magic:
    """A divisor of zero gives zero."""
    if divisor == 0:
        return Magic(0, 31, 31, 31)
    bits = (divisor - 1).bit_length()
    multiplier = 2**32 * (2**bits - divisor) // divisor + 1
    return Magic(multiplier, bits, min(bits, 1), max(bits - 1, 0))


class _Division(NamedTuple):
    is_short: bool
    """The dividend and the divisor are below 2^31, once any sign is taken off."""
    has_sign: bool

    @property
    def fields(self) -> tuple[str, ...]:
        return Magic._fields[:2] if self.is_short else ("multiplier", *Magic._fields[2:])


class Divisions:
    """The divisions of a kernel that the host prepares, and the parameters that they need."""

    def __init__(self, kernel: Kernel | None, ranges: Ranges) -> None:
        self._ranges = ranges
        self._divisions: dict[Op, _Division] = {}
        self.parameters: dict[tuple[Value, str], EntryParameter] = {}
        recipe = cache(_recipe)
        everything = list(kernel.body.walk()) if kernel else []
        counts = (x.operands[0] for x in everything if x.opcode is ops.LOOP and stepped(x, ranges))
        unneeded = {count.made_by(ops.ADD)[0].op for count in counts}
        for op in (x for x in everything if x not in unneeded):
            division = self._kind(op) if op.opcode in ops.DIVISIONS else None
            steps = division and recipe(op.operands[1])
            if division and steps and len(self.parameters) < 2 * _MAX_DIVISORS:
                self._divisions[op] = division
                positions, divisor = _evaluator(steps)
                for field in division.fields:
                    made = EntryParameter(positions, partial(_field, field, divisor))
                    self.parameters.setdefault((op.operands[1], field), made)

    def __contains__(self, op: Op) -> bool:
        return op in self._divisions

    def _kind(self, op: Op) -> _Division | None:
        dividend, divisor = (self._ranges[operand] for operand in op.operands)
        short = Interval(0, I32.highest)
        if op.result.type not in (I32, I64):
            return None
        if dividend.within(short) and divisor.within(short):
            return _Division(is_short=True, has_sign=False)
        if op.opcode in _UNSIGNED:
            return _Division(is_short=False, has_sign=False) if op.result.type is I32 else None
        if dividend.fits(I32) and divisor.within(short):
            return _Division(is_short=op.opcode in (ops.FLOORDIV, ops.FLOORMOD), has_sign=True)
        return None

    def emit(
        self, f: Function, op: Op, n: Operand, d: Operand, given: Mapping[object, Operand]
    ) -> Operand:
        """The operands and the result have 32 bits."""
        division, divisor = self._divisions[op], op.operands[1]
        numbers = [given[divisor, field] for field in division.fields]
        if not division.has_sign:
            quotient = _quotient(f, n, *numbers)
        elif op.opcode in (ops.FLOORDIV, ops.FLOORMOD):
            # Below zero, n // d is ~(~n // d).
            sign = f.binary("ashr", n, 31)
            quotient = f.binary("xor", _quotient(f, f.binary("xor", n, sign), *numbers), sign)
        else:
            is_negative, negated = f.compare("slt", n, 0), f.binary("sub", n.like(0), n)
            size = _quotient(f, f.select(is_negative, negated, n), *numbers)
            quotient = f.select(is_negative, f.binary("sub", n.like(0), size), size)
        result = quotient
        if op.opcode in ops.REMAINDERS:
            result = f.binary("sub", n, f.binary("mul", quotient, d))
        if self._ranges[divisor].low > 0 or (op.opcode in ops.QUOTIENTS and not division.has_sign):
            return result
        return f.select(f.compare("eq", d, 0), n.like(0), result)


def _quotient(f: Function, n: Operand, multiplier: Operand, *shifts: Operand) -> Operand:
    product = f.binary("mul", f.resize(n, "i64"), f.resize(multiplier, "i64"))
    high = f.resize(f.binary("lshr", product, 32), "i32")
    if len(shifts) == 2:
        n = f.binary("lshr", f.binary("sub", n, high), shifts[0])
    return f.binary("lshr", f.binary("add", high, n), shifts[-1])


def _recipe(divisor: Value) -> list[Op] | None:
    """The ops that make it from the launch's scalars, each after its operands."""
    steps: dict[Op, None] = {}
    budget = iter(range(_MAX_HOST_OPS))

    def add(value: Value) -> bool:
        op = value.op
        if value.number is not None or op in steps:
            return True
        if op is None or value.type.kind != "int" or next(budget, None) is None:
            return False
        is_given = op.opcode in (ops.PARAM, ops.GRID_DIM)
        if not is_given and not (op.opcode.evaluate and all(map(add, op.operands))):
            return False
        steps[op] = None
        return True

    return list(steps) if add(divisor) else None


def _evaluator(steps: list[Op]) -> tuple[tuple[int, ...], Callable[..., int]]:
    given = [op for op in steps if not op.operands]

    @lru_cache(maxsize=64)
    def divisor(*numbers: Any) -> int:
        pairs = zip(given, numbers, strict=True)
        held = {op.result: np.array([x]).astype(op.result.type.dtype) for op, x in pairs}
        for op in steps:
            if op.operands:
                arrays = (held.get(x, np.array([x.number or 0], x.type.dtype)) for x in op.operands)
                held[op.result] = op.opcode.apply(op.result.type, op.attribute, *arrays)
        return int(held[steps[-1].result][0]) % 2**32

    positions = (
        op.attribute.position if op.opcode is ops.PARAM else GRID_POSITIONS[op.attribute]
        for op in given
    )
    return tuple(positions), divisor


def _field(name: str, divisor: Callable[..., int], *numbers: Any) -> np.uint32:
    return np.uint32(getattr(magic(divisor(*numbers)), name))

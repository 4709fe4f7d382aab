"""IR values with Python's operators, so that formulas read like mathematics.

Each operator appends one op. A Python number takes the type of the `Expr` beside it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import Region, Value, constant
from lanewise.ir.ops import Allocation, Opcode
from lanewise.ir.types import CONSTANT, I64, SCALARS, Type, integer


@dataclass(frozen=True, eq=False, slots=True)
class Expr:
    builder: Builder
    value: Value

    @property
    def type(self) -> Type:
        return self.value.type

    def like(self, other: Operand, type: Type | None = None) -> Expr:
        """Makes a number into a constant, by default of this one's type."""
        if isinstance(other, Expr):
            return other
        return Expr(self.builder, constant(type or self.type, other))

    def convert(self, opcode: Opcode, type: Type) -> Expr:
        return Expr(self.builder, self.builder.value(opcode, self.value, type=type))

    def resized(self, type: Type, signed: bool = True) -> Expr:
        return Expr(self.builder, self.builder.resize(self.value, type, signed))

    def bits(self) -> Expr:
        return self.convert(ops.BITCAST, integer(self.type.bits))

    def as_float(self) -> Expr:
        return self.convert(ops.BITCAST, SCALARS[f"f{self.type.bits}"])

    def _pick(self, for_floats: Opcode, for_integers: Opcode) -> Opcode:
        return for_floats if self.type.kind == "float" else for_integers

    def __add__(self, other: Operand) -> Expr:
        return apply(self._pick(ops.FADD, ops.ADD), self, other)

    def __sub__(self, other: Operand) -> Expr:
        return apply(self._pick(ops.FSUB, ops.SUB), self, other)

    def __mul__(self, other: Operand) -> Expr:
        return apply(self._pick(ops.FMUL, ops.MUL), self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return apply(ops.FDIV, self, other)

    def __radd__(self, other: float) -> Expr:
        return self + other

    def __rsub__(self, other: float) -> Expr:
        return self.like(other) - self

    def __rmul__(self, other: float) -> Expr:
        return self * other

    def __rtruediv__(self, other: float) -> Expr:
        return self.like(other) / self

    def __neg__(self) -> Expr:
        return apply(ops.FNEG, self)

    def __abs__(self) -> Expr:
        return apply(ops.FABS, self)

    def __and__(self, other: Operand) -> Expr:
        return apply(ops.AND, self, other)

    def __or__(self, other: Operand) -> Expr:
        return apply(ops.OR, self, other)

    def __xor__(self, other: Operand) -> Expr:
        return apply(ops.XOR, self, other)

    def __invert__(self) -> Expr:
        return apply(ops.NOT, self)

    def __lshift__(self, other: Operand) -> Expr:
        return apply(ops.SHL, self, other)

    def __rshift__(self, other: Operand) -> Expr:
        """Shifts in zeros: AVX2 has no signed shift of 64-bit lanes."""
        return apply(ops.LSHR, self, other)

    def __lt__(self, other: Operand) -> Expr:
        return apply(self._pick(ops.FLT, ops.LT), self, other)

    def __gt__(self, other: Operand) -> Expr:
        return self.like(other) < self

    def __le__(self, other: Operand) -> Expr:
        return apply(ops.FLE, self, other)

    def __ge__(self, other: Operand) -> Expr:
        return self.like(other) <= self

    def equals(self, other: Operand) -> Expr:
        return apply(self._pick(ops.FEQ, ops.EQ), self, other)


Operand = Expr | float


def _first_expr(*operands: Operand) -> Expr:
    return next(operand for operand in operands if isinstance(operand, Expr))


def _values(exprs: Sequence[Expr]) -> list[Value]:
    return [expr.value for expr in exprs]


def apply(opcode: Opcode, *operands: Operand) -> Expr:
    model = _first_expr(*operands)
    values = (model.like(operand).value for operand in operands)
    return Expr(model.builder, model.builder.value(opcode, *values))


def fma(x: Operand, y: Operand, z: Operand) -> Expr:
    return apply(ops.FMA, x, y, z)


def sqrt(x: Expr) -> Expr:
    return apply(ops.SQRT, x)


def rint(x: Expr) -> Expr:
    return apply(ops.RINT, x)


def copysign(magnitude: Operand, sign: Expr) -> Expr:
    return apply(ops.COPYSIGN, magnitude, sign)


def select(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    model = _first_expr(then, otherwise)
    return apply(ops.SELECT, condition, model.like(then), model.like(otherwise))


def branch(
    condition: Expr, then: Callable[[], Sequence[Expr]], otherwise: Callable[[], Sequence[Expr]]
) -> list[Expr]:
    """Unlike with `select`, a warp skips the arm that none of its lanes takes."""
    builder, arms = condition.builder, (Region(), Region())
    for region, arm in zip(arms, (then, otherwise), strict=True):
        with builder.inside(region):
            builder.effect(ops.YIELD, *_values(arm()))
    return [Expr(builder, result) for result in builder.branch(condition.value, *arms)]


def loop(
    count: Expr | int, initial: Sequence[Expr], step: Callable[..., Sequence[Expr]]
) -> list[Expr]:
    """`step` maps the number of the pass and the carried values to the next ones."""
    builder, carried = initial[0].builder, _values(initial)
    with builder.inside(loop_region(carried)) as body:
        following = step(*(Expr(builder, argument) for argument in body.arguments))
        builder.effect(ops.YIELD, *_values(following))
    results = builder.loop(initial[0].like(count, I64).value, carried, body)
    return [Expr(builder, result) for result in results]


def break_if(condition: Expr, *results: Expr) -> None:
    condition.builder.effect(ops.BREAK_IF, condition.value, *_values(results))


class ConstantArray:
    """A table in constant memory. Its number is negative, unlike those of a kernel's own."""

    def __init__(self, number: int, name: str, type: Type, items: Sequence[float]) -> None:
        data = np.array(items, type.dtype).tobytes()
        self._allocation = Allocation(number, name, len(data), data)
        self._type = type

    def read(self, first: Expr, count: int) -> list[Expr]:
        """Consecutive items. Nothing checks that they are in bounds."""
        builder, size = first.builder, self._type.size
        table = builder.value(ops.ALLOC, type=CONSTANT, attribute=self._allocation)
        start = (first if first.type is I64 else first.convert(ops.ZEXT, I64)) * size
        offsets = [start, *(start + n * size for n in range(1, count))]
        pointers = (apply(ops.OFFSET, Expr(builder, table), offset) for offset in offsets)
        return [pointer.convert(ops.LOAD, self._type) for pointer in pointers]

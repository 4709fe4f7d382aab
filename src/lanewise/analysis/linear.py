"""Integer values as sums of multiples of other values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.types import Type

# Longer sums are opaque, which keeps a long chain of additions linear in compile time.
MAX_TERMS = 8


class Linear(NamedTuple):
    terms: dict[Value, int]
    constant: int = 0

    def plus(self, other: Linear, times: int = 1) -> Linear:
        terms = self.terms.copy()
        for value, factor in other.terms.items():
            if total := terms.get(value, 0) + factor * times:
                terms[value] = total
            else:
                terms.pop(value, None)
        return Linear(terms, self.constant + other.constant * times)

    def minus(self, other: Linear) -> Linear:
        return self.plus(other, -1)

    def shifted(self, by: int) -> Linear:
        return Linear(self.terms, self.constant + by)

    def wrapped(self, type: Type) -> Linear:
        terms = {value: n for value, factor in self.terms.items() if (n := type.wrap(factor))}
        return Linear(terms, type.wrap(self.constant))

    def build(
        self, emit: Callable[..., Value], type: Type, order: Iterable[Value] | None = None
    ) -> Value:
        """Emits the sum, with its terms in the given order and its constant last."""
        total = None
        for value in order or self.terms:
            factor, combine = self.terms[value], ops.ADD
            if factor < 0 and total is not None:
                factor, combine = -factor, ops.SUB
            term = value if factor == 1 else emit(ops.MUL, value, constant(type, factor))
            total = term if total is None else emit(combine, total, term)
        rest = constant(type, self.constant)
        return rest if total is None else emit(ops.ADD, total, rest) if rest.number else total


ZERO = Linear({})


class Sums:
    """Decomposes values. Each sum equals its value modulo 2 to the power of the type's width."""

    def __init__(self) -> None:
        self._known: dict[Value, Linear] = {}

    def __getitem__(self, value: Value) -> Linear:
        if value.number is not None:
            return Linear({}, value.number)
        if value not in self._known:
            op: Op | None = value.op
            self._known[value] = (op and self.of(op.opcode, op.operands)) or Linear({value: 1})
        return self._known[value]

    def of(self, opcode: ops.Opcode, operands: list[Value]) -> Linear | None:
        if opcode not in (ops.ADD, ops.SUB, ops.MUL, ops.SHL):
            return None
        left, right = operands
        if opcode is ops.MUL and left.number is not None:
            left, right = right, left
        if opcode is ops.ADD or opcode is ops.SUB:
            total = self[left].plus(self[right], 1 if opcode is ops.ADD else -1)
        elif right.number is None:
            return None
        elif opcode is ops.MUL:
            total = ZERO.plus(self[left], right.number)
        else:
            total = ZERO.plus(self[left], 1 << right.number if 0 <= right.number < 64 else 0)
        return total.wrapped(left.type) if len(total.terms) <= MAX_TERMS else None

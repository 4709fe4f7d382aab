"""Arithmetic at about twice a float's precision, on unevaluated sums of two floats."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.backend.math.coefficients import Table
from lanewise.backend.math.floats import is_finite
from lanewise.ir.expression import Expr, Operand, fma, select


@dataclass(frozen=True, slots=True)
class Pair:
    """`high` is what plain arithmetic would give. Where that is not finite, `low` is junk."""

    high: Expr
    low: Expr

    @staticmethod
    def constant(table: Table, like: Expr) -> Pair:
        high, low, *_ = table[like.type.bits]
        return Pair(like.like(high), like.like(low))

    @staticmethod
    def product(x: Expr, y: Operand) -> Pair:
        high = x * y
        return Pair(high, fma(x, y, -high))

    @staticmethod
    def sum(x: Expr, y: Operand) -> Pair:
        high = x + y
        from_y = high - x
        return Pair(high, (x - (high - from_y)) + (y - from_y))

    @staticmethod
    def ordered_sum(larger: Operand, smaller: Expr) -> Pair:
        """A cheaper `sum`. The first operand may also be zero."""
        high = larger + smaller
        return Pair(high, (larger - high) + smaller)

    @staticmethod
    def select(condition: Expr, then: Pair, otherwise: Pair) -> Pair:
        return Pair(
            select(condition, then.high, otherwise.high), select(condition, then.low, otherwise.low)
        )

    def words(self) -> tuple[Expr, Expr]:
        return self.high, self.low

    def normalized(self) -> Pair:
        return Pair.ordered_sum(self.high, self.low)

    def rounded(self) -> Expr:
        return select(is_finite(self.high), self.high + self.low, self.high)

    def plus_smaller(self, other: Pair) -> Pair:
        total = Pair.ordered_sum(self.high, other.high)
        return Pair(total.high, total.low + (self.low + other.low))

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __add__(self, other: Pair | Operand) -> Pair:
        high, low = (
            (other.high, self.low + other.low) if isinstance(other, Pair) else (other, self.low)
        )
        total = Pair.sum(self.high, high)
        return Pair(total.high, total.low + low)

    def __mul__(self, other: Pair | Operand) -> Pair:
        if isinstance(other, Pair):
            partial = self * other.high
            return Pair(partial.high, fma(self.high, other.low, partial.low))
        partial = Pair.product(self.high, other)
        return Pair(partial.high, fma(self.low, other, partial.low))

    def __truediv__(self, other: Pair) -> Pair:
        quotient = self.high / other.high
        negated = -quotient
        residual = fma(negated, other.high, self.high) + fma(negated, other.low, self.low)
        return Pair(quotient, residual / other.high)

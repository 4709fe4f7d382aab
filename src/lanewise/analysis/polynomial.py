"""Polynomials with integer coefficients, over any variables that can be sorted."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, TypeVar

from lanewise.ir.types import Type


class _Sortable(Protocol):
    def __lt__(self, other: Any, /) -> bool: ...


V = TypeVar("V", bound=_Sortable)


class Polynomial(Generic[V]):
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[tuple[V, ...], int]] = ()) -> None:
        sums: dict[tuple[V, ...], int] = {}
        for monomial, factor in terms:
            sums[monomial] = sums.get(monomial, 0) + factor
        self.terms = {monomial: factor for monomial, factor in sums.items() if factor}
        """A monomial has its variables in rising order, each as often as its power."""

    @staticmethod
    def of(other: Polynomial[V] | int) -> Polynomial[V]:
        return other if isinstance(other, Polynomial) else Polynomial([((), other)])

    @staticmethod
    def variable(variable: V) -> Polynomial[V]:
        return Polynomial([((variable,), 1)])

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def number(self) -> int | None:
        """The value, if there is no variable."""
        return None if any(self.terms) else self.constant

    @property
    def variable_part(self) -> frozenset[tuple[tuple[V, ...], int]]:
        """Equal for two polynomials that differ by a constant."""
        return frozenset(term for term in self.terms.items() if term[0])

    @property
    def variables(self) -> set[V]:
        return {variable for monomial in self.terms for variable in monomial}

    @property
    def last_variable(self) -> V | None:
        return max((monomial[-1] for monomial in self.terms if monomial), default=None)

    def is_within(self, terms: int, degree: int) -> bool:
        return len(self.terms) <= terms and all(len(x) <= degree for x in self.terms)

    def __add__(self, other: Polynomial[V] | int) -> Polynomial[V]:
        return Polynomial([*self.terms.items(), *Polynomial.of(other).terms.items()])

    def __neg__(self) -> Polynomial[V]:
        return self.mapped(int.__neg__)

    def __sub__(self, other: Polynomial[V] | int) -> Polynomial[V]:
        return self + -other

    def __rsub__(self, other: int) -> Polynomial[V]:
        return -self + other

    def __mul__(self, other: Polynomial[V] | int) -> Polynomial[V]:
        if isinstance(other, int):
            return self if other == 1 else self.mapped(other.__mul__)
        return Polynomial(
            (tuple(sorted(a + b)), x * y)
            for a, x in self.terms.items()
            for b, y in other.terms.items()
        )

    def __floordiv__(self, divisor: int) -> Polynomial[V]:
        """Rounds each coefficient down."""
        return self.mapped(divisor.__rfloordiv__)

    def mapped(self, change: Callable[[int], int]) -> Polynomial[V]:
        return Polynomial((monomial, change(factor)) for monomial, factor in self.terms.items())

    def wrapped(self, type: Type) -> Polynomial[V]:
        return self.mapped(type.wrap)

    def only(self, wanted: Callable[[tuple[V, ...]], bool]) -> Polynomial[V]:
        return Polynomial(term for term in self.terms.items() if wanted(term[0]))

    def divided(self, divisor: Polynomial[V]) -> tuple[Polynomial[V], Polynomial[V]]:
        """The quotient of the terms that are multiples of a one-term divisor, and the others."""
        if len(divisor.terms) != 1:
            return Polynomial(), self
        ((variables, scale),) = divisor.terms.items()
        quotient, rest = [], []
        for monomial, factor in self.terms.items():
            left = list(monomial)
            for variable in variables:
                if variable in left:
                    left.remove(variable)
            if factor % scale == 0 and len(left) + len(variables) == len(monomial):
                quotient.append((tuple(left), factor // scale))
            else:
                rest.append((monomial, factor))
        return Polynomial(quotient), Polynomial(rest)

    def split(self, variable: V) -> tuple[Polynomial[V], Polynomial[V]] | None:
        """The slope and the intercept, if this is linear in the variable."""
        if any(monomial.count(variable) > 1 for monomial in self.terms):
            return None
        return self.divided(Polynomial.variable(variable))

    def replaced(self, variable: V, by: Polynomial[V]) -> Polynomial[V]:
        slope, rest = self.divided(Polynomial.variable(variable))
        return rest + slope.replaced(variable, by) * by if slope.terms else rest

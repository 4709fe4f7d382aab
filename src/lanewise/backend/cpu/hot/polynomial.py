"""Polynomials with integer coefficients, over numbered variables."""

from __future__ import annotations

from collections.abc import Callable, Iterable

Monomial = tuple[int, ...]
"""Variables in rising order, each as often as its power."""


class Polynomial:
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        sums: dict[Monomial, int] = {}
        for monomial, factor in terms:
            sums[monomial] = sums.get(monomial, 0) + factor
        self.terms = {monomial: factor for monomial, factor in sums.items() if factor}

    @staticmethod
    def of(other: Polynomial | int) -> Polynomial:
        return other if isinstance(other, Polynomial) else Polynomial([((), other)])

    @staticmethod
    def variable(number: int) -> Polynomial:
        return Polynomial([((number,), 1)])

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def number(self) -> int | None:
        """The value, if there is no variable."""
        return None if any(self.terms) else self.constant

    @property
    def last_variable(self) -> int | None:
        return max((monomial[-1] for monomial in self.terms if monomial), default=None)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial([*self.terms.items(), *Polynomial.of(other).terms.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial((monomial, -factor) for monomial, factor in self.terms.items())

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __rsub__(self, other: int) -> Polynomial:
        return -self + other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial(
            (tuple(sorted(a + b)), x * y)
            for a, x in self.terms.items()
            for b, y in Polynomial.of(other).terms.items()
        )

    def only(self, wanted: Callable[[Monomial], bool]) -> Polynomial:
        return Polynomial(term for term in self.terms.items() if wanted(term[0]))

    def divided(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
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

    def split(self, variable: int) -> tuple[Polynomial, Polynomial] | None:
        """The slope and the intercept, if this is linear in the variable."""
        if any(monomial.count(variable) > 1 for monomial in self.terms):
            return None
        return self.divided(Polynomial.variable(variable))

    def replaced(self, variable: int, by: Polynomial) -> Polynomial:
        slope, rest = self.divided(Polynomial.variable(variable))
        return rest + slope.replaced(variable, by) * by if slope.terms else rest

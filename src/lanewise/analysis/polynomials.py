"""Integer values as polynomials, which shows how an index moves from pass to pass.

A variable of a polynomial is a value read as a signed number, whatever its width.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.types import Type

# A larger polynomial is a variable of its own, which keeps the work linear.
_MAX_TERMS = 16
_MAX_DEGREE = 4

Monomial = tuple[Value, ...]


class Polynomial(NamedTuple):
    terms: dict[Monomial, int]

    @staticmethod
    def of(number: int) -> Polynomial:
        return Polynomial({(): number} if number else {})

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def number(self) -> int | None:
        return None if any(self.terms) else self.constant

    @property
    def variable_part(self) -> frozenset[tuple[Monomial, int]]:
        """Equal for two polynomials that differ by a constant."""
        return frozenset(term for term in self.terms.items() if term[0])

    @property
    def variables(self) -> set[Value]:
        return {value for monomial in self.terms for value in monomial}

    def plus(self, other: Polynomial, times: int = 1) -> Polynomial:
        terms = self.terms.copy()
        for monomial, factor in other.terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor * times
        return Polynomial({monomial: n for monomial, n in terms.items() if n})

    def minus(self, other: Polynomial) -> Polynomial:
        return self.plus(other, -1)

    def scaled(self, by: int) -> Polynomial:
        return Polynomial({}).plus(self, by)

    def wrapped(self, type: Type) -> Polynomial:
        return Polynomial({m: n for m, factor in self.terms.items() if (n := type.wrap(factor))})

    def build(self, builder: Builder, type: Type) -> Value:
        total = constant(type, 0)
        for monomial, factor in self.terms.items():
            term = constant(type, factor)
            for value in monomial:
                term = builder.value(ops.MUL, builder.resize(value, type), term)
            total = builder.value(ops.ADD, total, term)
        return total


class Line(NamedTuple):
    """`start + pass * step`."""

    start: Polynomial
    step: Polynomial


class Polynomials:
    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self._wrapping: dict[Value, Polynomial] = {}
        self._order: dict[Value, int] = {}

    def exact(self, value: Value) -> Polynomial:
        """Equal to the value, as a true integer, wherever it is defined."""
        form = self.ranges.exact(value)
        total = Polynomial.of(form.constant)
        for term, factor in form.terms.items():
            is_product = self.ranges.is_exact_product(term)
            product = is_product and self._product(*map(self.exact, term.made_by(ops.MUL)))
            total = total.plus(product or self._variable(term), factor)
        return total

    def __getitem__(self, value: Value) -> Polynomial:
        """Equal to the value modulo 2 to the power of its width."""
        if value not in self._wrapping:
            found = self._expanded(value) or self.exact(value)
            is_short = len(found.terms) <= _MAX_TERMS
            self._wrapping[value] = found.wrapped(value.type) if is_short else self._variable(value)
        return self._wrapping[value]

    def line(self, value: Value, index: Value, inside: set[Value]) -> Line | None:
        """For a value that depends on no other value of a loop than its `index`."""
        if value not in inside:
            return Line(self[value], Polynomial({}))
        return along(self[value], index, inside)

    def interval(self, polynomial: Polynomial, loop: Op) -> Interval:
        """Where the loop begins."""
        total = Interval(0, 0)
        for monomial, factor in polynomial.terms.items():
            factors = (self.ranges.at(loop, value) for value in monomial)
            total = total.plus(reduce(Interval.times, factors, Interval(factor, factor)))
        return total

    def _variable(self, value: Value) -> Polynomial:
        self._order.setdefault(value, len(self._order))
        return Polynomial({(value,): 1})

    def _expanded(self, value: Value) -> Polynomial | None:
        match value.op and value.op.opcode, value.op and value.op.operands:
            case ops.ADD, [a, b]:
                return self[a].plus(self[b])
            case ops.SUB, [a, b]:
                return self[a].minus(self[b])
            case ops.MUL, [a, b]:
                return self._product(self[a], self[b])
            case ops.TRUNC, [a]:
                return self[a]
        return None

    def _product(self, a: Polynomial, b: Polynomial) -> Polynomial | None:
        terms: dict[Monomial, int] = {}
        for left, m in a.terms.items():
            for right, n in b.terms.items():
                monomial = tuple(sorted(left + right, key=self._order.__getitem__))
                terms[monomial] = terms.get(monomial, 0) + m * n
        if len(terms) > _MAX_TERMS or max(map(len, terms), default=0) > _MAX_DEGREE:
            return None
        return Polynomial({monomial: n for monomial, n in terms.items() if n})


def along(polynomial: Polynomial, index: Value, inside: set[Value]) -> Line | None:
    start, step = dict[Monomial, int](), dict[Monomial, int]()
    for monomial, factor in polynomial.terms.items():
        others = tuple(value for value in monomial if value is not index)
        if len(monomial) - len(others) > 1 or not inside.isdisjoint(others):
            return None
        (start if others == monomial else step)[others] = factor
    return Line(Polynomial(start), Polynomial(step))

"""Integer values as polynomials, which shows how an index moves from pass to pass.

A variable of a polynomial is a value read as a signed number, whatever its width.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.types import Type

# A larger polynomial is a variable of its own, which keeps the work linear.
_MAX_TERMS = 16
_MAX_DEGREE = 4

Form = Polynomial[Value]


def built(builder: Builder, form: Form, type: Type) -> Value:
    total = constant(type, 0)
    for monomial, factor in form.terms.items():
        term = constant(type, factor)
        for value in monomial:
            term = builder.value(ops.MUL, builder.resize(value, type), term)
        total = builder.value(ops.ADD, total, term)
    return total


class Line(NamedTuple):
    """`start + pass * step`."""

    start: Form
    step: Form


class Polynomials:
    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self._wrapping: dict[Value, Form] = {}

    def exact(self, value: Value) -> Form:
        """Equal to the value, as a true integer, wherever it is defined."""
        form = self.ranges.exact(value)
        total: Form = Polynomial.of(form.constant)
        for term, factor in form.terms.items():
            is_product = self.ranges.is_exact_product(term)
            product = is_product and _product(*map(self.exact, term.made_by(ops.MUL)))
            total = total + (product or Polynomial.variable(term)) * factor
        return total

    def __getitem__(self, value: Value) -> Form:
        """Equal to the value modulo 2 to the power of its width."""
        if value not in self._wrapping:
            found = self._expanded(value) or self.exact(value)
            is_short = len(found.terms) <= _MAX_TERMS
            self._wrapping[value] = (
                found.wrapped(value.type) if is_short else Polynomial.variable(value)
            )
        return self._wrapping[value]

    def address(self, pointer: Value) -> tuple[Value, Form]:
        """A pointer that is no `offset`, and how many bytes this one is past it."""
        total: Form = Polynomial()
        while parts := pointer.made_by(ops.OFFSET):
            pointer, total = parts[0], total + self[parts[1]]
        return pointer, total

    def line(self, value: Value, index: Value, inside: set[Value]) -> Line | None:
        """For a value that depends on no other value of a loop than its `index`."""
        if value not in inside:
            return Line(self[value], Polynomial())
        return along(self[value], index, inside)

    def interval(self, polynomial: Form, loop: Op) -> Interval:
        """Where the loop begins."""
        total = Interval(0, 0)
        for monomial, factor in polynomial.terms.items():
            factors = (self.ranges.at(loop, value) for value in monomial)
            total = total.plus(reduce(Interval.times, factors, Interval(factor, factor)))
        return total

    def _expanded(self, value: Value) -> Form | None:
        match value.op and value.op.opcode, value.op and value.op.operands:
            case ops.ADD, [a, b]:
                return self[a] + self[b]
            case ops.SUB, [a, b]:
                return self[a] - self[b]
            case ops.MUL, [a, b]:
                return _product(self[a], self[b])
            case ops.TRUNC, [a]:
                return self[a]
        return None


def _product(a: Form, b: Form) -> Form | None:
    return product if (product := a * b).is_within(_MAX_TERMS, _MAX_DEGREE) else None


def along(form: Form, index: Value, inside: set[Value]) -> Line | None:
    parts = form.split(index) if inside.isdisjoint(form.variables - {index}) else None
    return parts and Line(parts[1], parts[0])

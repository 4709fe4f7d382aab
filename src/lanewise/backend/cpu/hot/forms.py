"""A kernel's integers as polynomials, while a walk rebuilds it.

A value equals its form modulo 2 to the power of its width. A variable stands for a signed value.
"""

from __future__ import annotations

from collections import defaultdict
from functools import reduce

from lanewise.analysis.intervals import Interval, transfer
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.backend.cpu.hot.assumptions import Assumptions, Form
from lanewise.backend.cpu.hot.samples import Samples, is_computable
from lanewise.ir import ops
from lanewise.ir.builder import Builder, fold, result_type
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import I64, Type

RING = {
    ops.ADD: Polynomial.__add__,
    ops.SUB: Polynomial.__sub__,
    ops.MUL: Polynomial.__mul__,
}
_MAX_TERMS, _MAX_DEGREE = 24, 5


class Forms(Assumptions):
    def __init__(self, kernel: Kernel, samples: Samples) -> None:
        super().__init__(samples)
        self.kernel = kernel
        self.builder = Builder()
        self.head: list[Op] = []
        """The ops whose values are fixed. They will stand before all others."""
        self._fixed: dict[Value, Interval | None] = {}
        """Unlike those of `Ranges`, these intervals hold on every path."""
        self._ranges = Ranges(kernel)
        self._forms: dict[Value, Form] = {}
        self._variables: dict[Value, int] = {}
        self._made_fixed: dict[object, Value] = {}

    def is_fixed(self, value: Value) -> bool:
        return value.number is not None or value in self._fixed

    def interval(self, value: Value) -> Interval:
        return self._fixed.get(value) or self._ranges[value]

    def variable(self, value: Value) -> int:
        if value not in self._variables:
            number = self.new_variable(value, self.interval(value), self.is_fixed(value))
            self._variables[value] = number
        return self._variables[value]

    def renumbered(self, value: Value) -> Form:
        """Makes the value a variable that comes after all others, so that they can bound it."""
        self._variables.pop(value, None)
        return self.opaque(value)

    def opaque(self, value: Value) -> Form:
        return Polynomial.variable(self.variable(value))

    def __getitem__(self, value: Value) -> Form:
        if value.number is not None:
            return Polynomial.of(value.number)
        return self._forms.get(value) or self.opaque(value)

    def exact(self, value: Value) -> Form:
        """What the value is as a signed integer, here."""
        form = self[value]
        return form if self.fits(form, Interval.of(value.type)) else self.opaque(value)

    def fits(self, form: Form, limits: Interval) -> bool:
        return self.grant(form - limits.low, limits.high - form, share=1)

    def place(self, op: Op) -> Value:
        """Appends a pure op, and works out its form."""
        result = op.result
        if is_computable(op) and all(map(self.is_fixed, op.operands)):
            meaning = op.opcode, op.attribute, result.type, *op.operands
            if meaning in self._made_fixed:
                return self._made_fixed[meaning]
            self._made_fixed[meaning], self._fixed[result] = result, None
            self.head.append(op)
            if result.type.kind == "int":
                known = [self.interval(x) for x in op.operands if x.type.kind == "int"]
                self._fixed[result] = transfer(op, known, self.kernel)
        else:
            self.builder.region.ops.append(op)
        if op.opcode in RING:
            form = RING[op.opcode](*(self[operand] for operand in op.operands))
            if form.is_within(_MAX_TERMS, _MAX_DEGREE):
                self._forms[result] = form
        elif op.opcode is ops.TRUNC:
            self._forms[result] = self[op.operands[0]]
        elif op.opcode is ops.SEXT:
            self._forms[result] = self.exact(op.operands[0])
        if result.type.kind == "int" and result not in self._forms:
            # Numbered now, a variable comes after those that bound it.
            self.variable(result)
        return result

    def new_op(self, opcode: ops.Opcode, *operands: Value, type: Type | None = None) -> Op:
        types = [type or result_type(opcode, operands)]
        return Op(opcode, operands, types, location=self.builder.location)

    def value(self, opcode: ops.Opcode, *operands: Value, type: Type | None = None) -> Value:
        op = self.new_op(opcode, *operands, type=type)
        return fold(opcode, operands, op.result.type) or self.place(op)

    def build(self, form: Form, type: Type = I64) -> Value:
        """As a sum of moving parts, each times what is fixed, so that lane strides show."""
        factors: dict[tuple[int, ...], Form] = defaultdict(Polynomial)
        for monomial, factor in (form - form.constant).terms.items():
            moving = tuple(x for x in monomial if x >= 0)
            factors[moving] += Polynomial([(monomial[: len(monomial) - len(moving)], factor)])
        terms = [
            self._product(moving, self._sum([self._term(*x) for x in factor.terms.items()]))
            for moving, factor in factors.items()
        ]
        total = self._sum([*terms, constant(I64, form.constant)])
        return total if type is I64 else self.value(ops.TRUNC, total, type=type)

    def _term(self, monomial: tuple[int, ...], factor: int) -> Value:
        return self._product(monomial, constant(I64, factor))

    def _product(self, monomial: tuple[int, ...], product: Value) -> Value:
        for value in map(self.values.__getitem__, monomial):
            wide = value if value.type is I64 else self.value(ops.SEXT, value, type=I64)
            product = wide if product.number == 1 else self.value(ops.MUL, wide, product)
        return product

    def _sum(self, terms: list[Value]) -> Value:
        return reduce(lambda a, b: a if b.number == 0 else self.value(ops.ADD, a, b), terms)

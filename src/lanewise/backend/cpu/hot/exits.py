"""Solves a loop's exit tests for the number of the pass, assuming that its counters do not wrap.

Legal: until the test first fails, each side is granted to equal its polynomial. A test before any
effect, or after all of them, that leaves with the carried values is the same as a count.
"""

from __future__ import annotations

from collections.abc import Callable

from lanewise.analysis.intervals import Interval
from lanewise.analysis.polynomial import Polynomial
from lanewise.backend.cpu.hot.assumptions import Form, is_fixed
from lanewise.backend.cpu.hot.forms import RING, Forms
from lanewise.backend.cpu.hot.guesses import simplest
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.types import BOOL, I64
from lanewise.passes.editing import conjuncts, keeps_carried, with_outcome

_ROOM = Interval(-(2**62), 2**62)


class Exits:
    def __init__(self, forms: Forms, loop: Op, renamed: Callable[[Value], Value]) -> None:
        self.forms, self.loop, self.body, self.renamed = forms, loop, loop.regions[0], renamed
        self.inside = loop.defined()
        self.index = self.body.arguments[0]
        self.unwrapped: list[tuple[Form, Interval]] = []
        self.last_passes: list[Value] = []
        """The number of the pass never exceeds any of these."""

    def solve(self) -> None:
        for leaving in self.body.breaks:
            for test, truth in conjuncts(leaving.operands[0], False):
                if self._absorb(leaving, test, truth):
                    builder = Builder(location=leaving.location)
                    place = self.body.ops.index(leaving)
                    leaving.operands[0] = with_outcome(builder, leaving.operands[0], test, truth)
                    self.body.ops[place:place] = builder.region.ops

    def _absorb(self, leaving: Op, test: Value, truth: bool) -> bool:
        """Whether the loop's count now does the test's work."""
        forms, solution = self.forms, self._room_and_step(test, truth)
        if solution is None:
            return False
        room, step = solution
        quotient = self._value(ops.FLOORDIV, forms.build(room), forms.build(step))
        passes = forms.value(ops.ADD, quotient, constant(I64, 1))
        last = self._value(ops.MAX, passes, constant(I64, 0))
        place = self.body.ops.index(leaving)
        before, after = self.body.ops[:place], self.body.ops[place + 1 : -1]
        if step.number is None and not forms.is_fixed(passes):
            count = None  # A division in each lane costs more than a test in each pass.
        elif all(op.opcode.pure for op in before) and keeps_carried(
            self.loop, leaving.operands[1:]
        ):
            count = passes
        elif all(op.opcode.pure for op in after) and leaving.operands[1:] == self.body.yielded:
            count = forms.value(ops.ADD, last, constant(I64, 1))
        else:
            count = None
        if count is None:
            self.last_passes.append(last)
            return False
        old = self.loop.operands[0]
        is_moot = old.number is not None and forms.grant(old.number - forms.exact(count))
        self.loop.operands[0] = count if is_moot else self._value(ops.MIN, old, count)
        return True

    def _value(self, opcode: ops.Opcode, *operands: Value) -> Value:
        return simplest(self.forms, self.forms.new_op(opcode, *operands))

    def _room_and_step(self, test: Value, truth: bool) -> tuple[Form, Form] | None:
        """The test has that outcome while `pass * step <= room`."""
        forms, op = self.forms, test.op
        if op is None or op.opcode not in (ops.LT, ops.ULT, ops.EQ) or op.operands[0].type is BOOL:
            return None
        self.unwrapped = []
        a, b = (self._whole(side, unsigned=op.opcode is ops.ULT) for side in op.operands)
        index = forms.variable(self.index)
        slope, gap = (a and b and (b - a).split(index)) or (None, None)
        if slope is None or gap is None or not is_fixed(slope):
            return None
        if op.opcode is not ops.EQ:
            room, step = (gap - 1, -slope) if truth else (-gap, slope)
        elif not truth and slope.number in (1, -1) and forms.grant(gap * -slope):
            room, step = gap * -slope - 1, Polynomial.of(1)
        else:
            return None
        if not (forms.grant(step - 1) and forms.fits(room, _ROOM) and forms.fits(step, _ROOM)):
            return None
        number = forms[self.index]
        if not all(forms.fits(x.replaced(index, Polynomial()), to) for x, to in self.unwrapped):
            return None
        with forms.scope():
            forms.learn(room - step * number)
            holds = all(forms.fits(x.replaced(index, number + 1), to) for x, to in self.unwrapped)
        return (room, step) if holds else None

    def _whole(self, value: Value, unsigned: bool) -> Form | None:
        """A form that must not wrap."""
        form = self._form(value) if value in self.inside else self.forms.exact(self.renamed(value))
        if form:
            lowest = 0 if unsigned else value.type.lowest
            self.unwrapped.append((form, Interval(lowest, value.type.highest)))
        return form

    def _form(self, value: Value) -> Form | None:
        op = value.op
        if value not in self.inside or value is self.index:
            return self.forms[self.renamed(value)]
        if op and op.opcode in RING:
            a, b = map(self._form, op.operands)
            return a and b and RING[op.opcode](a, b)
        if op and op.opcode is ops.TRUNC:
            return self._form(op.operands[0])
        if op and op.opcode in (ops.SEXT, ops.ZEXT) and op.operands[0].type is not BOOL:
            return self._whole(op.operands[0], unsigned=op.opcode is ops.ZEXT)
        return None

"""Rewrites a kernel for its typical block: guards decided, bounds checks gone, indices unwrapped.

    if i < n:                    assume block * 256 + 255 < n, and n <= len(x)
        check i, len(x)     ->   use(x[i])
        use(x[i])

Legal: each change follows from inequalities that the block tests before its first effect. A block
that fails one runs the general code instead.
"""

from __future__ import annotations

import math

import numpy as np

from lanewise.backend.cpu.control import MAX_UNPOLLED_PASSES
from lanewise.backend.cpu.hot.exits import Exits
from lanewise.backend.cpu.hot.forms import Forms
from lanewise.backend.cpu.hot.guesses import signed_operands, simplest
from lanewise.backend.cpu.hot.samples import Samples
from lanewise.backend.cpu.opcodes import ASSUME, Inequality
from lanewise.ir import ops
from lanewise.ir.builder import fold
from lanewise.ir.nodes import FALSE, TRUE, Kernel, Op, Region, Value, constant
from lanewise.ir.types import BOOL, I32, I64
from lanewise.passes.editing import conjuncts

# Such as a radius or a number of channels, which make loops short and strides small.
_MAX_BAKED = 16


def speculate(kernel: Kernel, samples: Samples) -> None:
    forms = Forms(kernel, samples)
    _Speculator(forms).rebuild(kernel.body)
    needs = forms.made()
    variables = sorted({variable for need in needs for term in need.terms for variable in term})
    inequalities = tuple(
        Inequality(
            tuple((tuple(map(variables.index, term)), n) for term, n in need.terms.items()),
            bits=max(map(abs, forms.span(need))).bit_length() + 1,
        )
        for need in needs
    )
    assume = Op(ASSUME, (forms.values[x] for x in variables), attribute=inequalities)
    kernel.body.ops[:0] = [*forms.head, assume]


def share_passing(kernel: Kernel, samples: Samples) -> float:
    """Of the samples, those that a kernel's assumptions hold for."""
    passing = np.full(samples.count, True)
    for assume in (op for op in kernel.body.ops if op.opcode is ASSUME):
        numbers = [np.asarray(samples[operand], float) for operand in assume.operands]
        for terms, _ in assume.attribute:
            products = (math.prod((numbers[x] for x in term), start=float(n)) for term, n in terms)
            passing &= sum(products) >= 0
    return float(passing.mean())


class _Speculator:
    def __init__(self, forms: Forms) -> None:
        self.forms = forms
        self.replacements: dict[Value, Value] = {}

    def renamed(self, value: Value) -> Value:
        return self.replacements.get(value, value)

    def rebuild(self, region: Region) -> None:
        old, region.ops = region.ops, []
        with self.forms.builder.inside(region):
            self.visit(old)

    def visit(self, stretch: list[Op]) -> None:
        forms = self.forms
        for op in stretch:
            forms.builder.location = op.location
            op.operands = [self.renamed(operand) for operand in op.operands]
            if not op.opcode.pure or not all(map(forms.is_fixed, op.operands)):
                op.operands = [self.decided(operand) for operand in op.operands]
            if op.opcode.pure:
                self.replacements[op.result] = self.pure(op)
            elif op.opcode is ops.IF and op.operands[0].number is not None:
                arm = op.regions[not op.operands[0].number]
                self.visit(arm.ops[:-1])
                self.replacements.update(
                    zip(op.results, map(self.renamed, arm.yielded), strict=True)
                )
            elif op.opcode is not ops.CHECK or not self.cannot_fail(op):
                self.effect(op)

    def decided(self, value: Value) -> Value:
        if value.type is not BOOL or value.number is not None or not self.forms.is_fixed(value):
            return value
        truth = self.forms.opaque(value)
        return TRUE if self.forms.grant(truth - 1) else FALSE if self.forms.grant(-truth) else value

    def parameter(self, op: Op) -> Value:
        value = self.forms.place(op)
        numbers = self.forms.samples[value]
        if numbers is not None and value.type in (I32, I64) and 0 < numbers[0] <= _MAX_BAKED:
            gap = self.forms[value] - int(numbers[0])
            if self.forms.grant(gap, -gap, share=1):
                return constant(value.type, numbers[0])
        return value

    def pure(self, op: Op) -> Value:
        if op.opcode is ops.PARAM:
            return self.parameter(op)
        if op.opcode is ops.SELECT and op.operands[0].number is not None:
            return op.operands[1 if op.operands[0].number else 2]
        if op.opcode in (ops.AND, ops.OR) and op.result.type is BOOL:
            for known, other in op.operands, op.operands[::-1]:
                if known.number is not None:
                    return other if known.number == (op.opcode is ops.AND) else known
        return fold(op.opcode, op.operands, op.result.type) or simplest(self.forms, op)

    def cannot_fail(self, check: Op) -> bool:
        """An index whose form lies within the extent cannot have wrapped."""
        forms, (index, extent) = self.forms, check.operands
        return forms.grant(forms[index], forms.exact(extent) - forms[index] - 1)

    def effect(self, op: Op) -> None:
        forms = self.forms
        if op.opcode is ops.IF:
            for arm, truth in zip(op.regions, (True, False), strict=True):
                with forms.scope():
                    self.learn(op.operands[0], truth)
                    self.rebuild(arm)
        elif op.opcode is ops.LOOP:
            self.loop(op)
        elif op.opcode is ops.BREAK_IF:
            self.learn(op.operands[0], False)
        elif op.opcode is ops.CHECK:
            index, extent = map(forms.exact, op.operands)
            forms.learn(index, extent - index - 1)
        forms.builder.region.ops.append(op)
        for result in op.results:
            if result.type.kind == "int":
                forms.variable(result)

    def learn(self, condition: Value, outcome: bool) -> None:
        for test, truth in conjuncts(condition, outcome):
            op = test.op
            if (
                op is None
                or op.opcode not in (ops.LT, ops.ULT, ops.EQ)
                or self.forms.is_fixed(test)
            ):
                continue
            if op.operands[0].type is not BOOL and (sides := signed_operands(self.forms, op)):
                gap = sides[1] - sides[0]
                if op.opcode is not ops.EQ:
                    self.forms.learn(gap - 1 if truth else -gap)
                elif truth:
                    self.forms.learn(gap, -gap)

    def loop(self, op: Op) -> None:
        forms, index = self.forms, op.regions[0].arguments[0]
        exits = Exits(forms, op, self.renamed)
        exits.solve()
        limit = constant(I64, MAX_UNPOLLED_PASSES)
        count = forms.exact(op.operands[0])
        if count.number is None and forms.grant(limit.number - count, share=1):
            # This changes nothing, but shows the emitter that the loop need not poll.
            op.operands[0] = forms.value(ops.MIN, op.operands[0], limit)
        lasts = [*map(forms.exact, exits.last_passes)]
        number = forms.renumbered(index)
        with forms.scope():
            forms.learn(count - 1 - number, *(last - number for last in lasts))
            self.rebuild(op.regions[0])

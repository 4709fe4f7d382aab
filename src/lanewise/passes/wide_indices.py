"""Makes an address that is computed from a 32-bit index plainly linear, though that may wrap.

    x[sext(i + k * n)]    ->    x[sext(i) + k * sext(n)]        in pass k of a loop
    x[zext(i + 1)]        ->    x[zext(i) + 1]                  after an access to x[zext(i)]

Legal: two accesses to an array of fewer than 2^31 elements are fewer than 2^31 elements apart. So
where their indices differ by `d` modulo 2^32, they differ by exactly `d`. The earlier access is
sure to have happened: it stands before this one, or it is this one in each earlier pass. A bounds
check takes the new form only if each index that passes it is one that 32 bits can give.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.linear import Linear
from lanewise.analysis.lines import built
from lanewise.analysis.trip_counts import first_value
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.types import I32, I64
from lanewise.passes.editing import insert_before

_NEARBY = 2**20
"""How many bytes the constant parts of two addresses in a family may differ by."""


class _Index(NamedTuple):
    """An access is at `root + scale * wide + rest`."""

    root: Value
    scale: int
    wide: Value
    widening: ops.Opcode
    narrow: Value
    rest: Linear


def widen_indices(kernel: Kernel, known: Known) -> bool:
    widener = _Widener(known)
    widener.visit(kernel.body, None)
    if widener.additions:
        insert_before(kernel.body, widener.additions)
    for op, operand in widener.first_operands.items():
        op.operands[0] = operand
    return bool(widener.additions)


class _Widener:
    def __init__(self, known: Known) -> None:
        self.known = known
        self.additions: dict[Op, list[Op]] = {}
        self.first_operands: dict[Op, Value] = {}
        self.anchors: dict[object, _Index] = {}
        """An index that was accessed, for each family whose members are constants apart."""

    def visit(self, region: Region, loop: Op | None) -> None:
        inherited, check = len(self.anchors), None
        for op in region.ops:
            for inner in op.regions:
                self.visit(inner, op if op.opcode is ops.LOOP else None)
            if op.opcode in ops.ACCESSES:
                any(self.widen(op, index, loop, check) for index in self.indices(op.operands[0]))
            if not op.opcode.pure:
                check = op if op.opcode is ops.CHECK else None
        while len(self.anchors) > inherited:
            self.anchors.popitem()

    def indices(self, pointer: Value) -> Iterator[_Index]:
        root, offset = self.known.address(pointer)
        for wide, scale in offset.terms.items():
            op = wide.op
            if op and op.opcode in (ops.SEXT, ops.ZEXT) and op.operands[0].type is I32:
                reach = self.known.aliasing.reach(root)
                if reach and reach.high - reach.low < abs(scale) * 2**31 - _NEARBY:
                    rest = offset.minus(Linear({wide: scale}))
                    yield _Index(root, scale, wide, op.opcode, op.operands[0], rest)

    def widen(self, op: Op, index: _Index, loop: Op | None, check: Op | None) -> bool:
        head, form = Builder(location=op.location), self.known.polynomials[index.narrow]
        rest = frozenset(index.rest.terms.items())
        family = index.root, index.scale, index.widening, form.variable_part, rest
        anchor = self.anchors.get(family)
        wide = self.beside(head, index, anchor) if anchor else self.moving(head, index, loop)
        self.anchors.setdefault(family, index._replace(wide=wide or index.wide))
        if wide is None:
            return False
        change = head.value(ops.SUB, wide, index.wide)
        change = head.value(ops.MUL, change, constant(I64, index.scale))
        if check and self.stays_as_strict(check, index):
            self.first_operands[check] = head.value(ops.ADD, check.operands[0], change)
            self.additions[check], head = head.region.ops, Builder(location=op.location)
        self.first_operands[op] = head.value(ops.OFFSET, op.operands[0], change)
        self.additions[op] = head.region.ops
        return True

    def stays_as_strict(self, check: Op, index: _Index) -> bool:
        rest = self.known.sums[check.operands[0]].minus(Linear({index.wide: index.scale}))
        reach = self.known.aliasing.reach(index.root)
        if reach is None or rest != index.rest:
            return False
        passing = Interval(0, reach.high).plus(self.known.ranges.of_sum(rest).scaled(-1))
        possible = Interval.of(I32) if index.widening is ops.SEXT else Interval(0, 2**32 - 1)
        return passing.within(possible.scaled(index.scale))

    def moving(self, builder: Builder, index: _Index, loop: Op | None) -> Value | None:
        if loop is None or not self.known.inside(loop).isdisjoint([index.root, *index.rest.terms]):
            return None
        line = self.known.line(index.narrow, loop)
        if line is None or not line.step.terms:
            return None
        first = first_value(builder, loop, index.narrow, self.known)
        step = builder.resize(built(builder, line.step, I32), I64)
        travel = builder.value(ops.MUL, loop.regions[0].arguments[0], step)
        return builder.value(ops.ADD, builder.value(index.widening, first, type=I64), travel)

    def beside(self, builder: Builder, index: _Index, anchor: _Index) -> Value | None:
        if anchor.wide is index.wide or abs(anchor.rest.constant - index.rest.constant) > _NEARBY:
            return None
        ours, theirs = (self.known.polynomials[x.narrow].constant for x in (index, anchor))
        return builder.value(ops.ADD, anchor.wide, constant(I64, I32.wrap(ours - theirs)))

"""Peels off the pass that needs a mask, from a loop that walks a range a tile at a time.

    for k in range(0, K, 32):                     for k in range(0, K - 31, 32):
        load(p + k, mask=k + arange(32) < K)  ->      load(p + k)
                                                  for k in the rest: ...

Legal: the left side grows and the right side shrinks, so in the passes where the largest element is
below the right side as a true integer, neither has wrapped, and the whole mask is true.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.known import Known
from lanewise.analysis.lines import Form, built
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder
from lanewise.ir.expression import Expr, apply, select
from lanewise.ir.nodes import TRUE, Kernel, Op, Value
from lanewise.ir.tiles import Spelling
from lanewise.ir.types import I32, I64
from lanewise.passes.editing import replace_in_passes, rewrite_loops
from lanewise.passes.tiles.editing import has_dot, is_plain_loop

_NOT_PIPELINED = Spelling("scf.for", hints=(("tt.num_stages", "1 : i32"),))
_KEEPING_VALUES = (tiles.SPLAT, tiles.BROADCAST, tiles.RESHAPE)


class _Span(NamedTuple):
    """The elements are `start + pass * step`, plus each number below `extent`."""

    start: Form
    step: int
    extent: int


def peel_masks(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        count = loop.operands[0]
        if not is_plain_loop(loop) or not has_dot(loop) or count.made_by(tiles.HINTED):
            return False
        tests = {op: sides for op in loop.regions[0].ops if (sides := _sides(known, loop, op))}
        if not tests:
            return False
        whole = total = apply(ops.MAX, Expr(builder, count), 0)
        for left, right in tests.values():
            low, high = (
                Expr(builder, builder.resize(built(builder, x.start, I32), I64))
                for x in (left, right)
            )
            passes = apply(ops.FLOORDIV, high - low, left.extent)
            whole = apply(ops.MIN, whole, select(passes > 0, passes, 0))
        renamed: dict[Value, Value] = {}
        main = builder.copy(loop, renamed)
        main.operands[0] = whole.value
        head = Builder(location=loop.location)
        truths = {renamed[op.result]: tiles.splat(head, TRUE, op.result.type.shape) for op in tests}
        replace_in_passes(main, head, truths)

        number, head = loop.regions[0].arguments[0], Builder(location=loop.location)
        replace_in_passes(loop, head, {number: head.value(ops.ADD, number, whole.value)})
        rest = builder.value(tiles.HINTED, (total - whole).value, attribute=_NOT_PIPELINED)
        loop.operands = [rest, *main.results]
        builder.region.ops.append(loop)
        for op in tests:
            message = "only the last pass needs this mask, so the others run without it"
            kernel.remark(op.location, "peel", message)
        return True

    return rewrite_loops(kernel.body, edit)


def _sides(known: Known, loop: Op, op: Op) -> tuple[_Span, _Span] | None:
    """Those of a test that one tile's extent closes in on in each pass."""
    if not tiles.is_each(op, "arith.cmpi") or op.operands[0].type.name != I32.name:
        return None
    opcode, swapped, negated = tiles.COMPARISONS[op.attribute.integer("predicate")]
    left, right = (_span(known, loop, x) for x in op.operands[:: -1 if swapped else 1])
    if opcode is not ops.LT or negated or left is None or right is None:
        return None
    closes_in = left.step >= 0 >= right.step and left.step - right.step == left.extent
    return (left, right) if closes_in and right.extent == 1 < left.extent else None


def _span(known: Known, loop: Op, value: Value) -> _Span | None:
    op = value.op
    if not value.type.shape:
        line = known.line(value, loop)
        step = line.step.number if line else None
        return _Span(line.start, step, 1) if line and step is not None else None
    if op and op.opcode is tiles.RANGE:
        return _Span(Polynomial.of(op.attribute.integer("start")), 0, tiles.count(value.type))
    if op and op.opcode in _KEEPING_VALUES:
        return _span(known, loop, op.operands[0])
    a, b = [_span(known, loop, x) for x in tiles.made_by_each(value, "arith.addi")] or (None, None)
    return _Span(a.start + b.start, a.step + b.step, a.extent + b.extent - 1) if a and b else None

"""The walk that passes share to replace ops."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Region, Value


def rewrite(region: Region, opcode: ops.Opcode, edit: Callable[[Builder, Op], bool]) -> bool:
    """Offers each such op to `edit`, innermost first, with a builder that stands in its place.

    `edit` either appends nothing and returns False, or appends the replacement and returns True.
    """
    changed, before, region.ops = False, region.ops, []
    for op in before:
        for inner in op.regions:
            changed |= rewrite(inner, opcode, edit)
        if op.opcode is opcode and edit(Builder(region, op.location), op):
            changed = True
        else:
            region.ops.append(op)
    return changed


def substitute(within: list[Op], replacements: dict[Value, Value]) -> None:
    for top in within:
        for op in top.walk():
            op.operands = [replacements.get(operand, operand) for operand in op.operands]


def size(op: Op) -> int:
    return sum(inner.opcode not in (ops.COPY, ops.YIELD) for inner in op.walk())


def keeps_carried(loop: Op, values: list[Value]) -> bool:
    """Whether these are the carried values as the pass found them."""
    body = loop.regions[0]
    slots = zip(values, body.arguments[1:], loop.operands[1:], body.yielded, strict=True)
    return all(value is carried or value is first is last for value, carried, first, last in slots)


def cap_count(builder: Builder, loop: Op, passes: Value) -> None:
    count = loop.operands[0]
    unbounded = count.number == ops.FOREVER
    loop.operands[0] = passes if unbounded else builder.value(ops.MIN, count, passes)


def conjuncts(condition: Value, truth: bool) -> Iterator[tuple[Value, bool]]:
    """The tests, each with an outcome, that together give the condition this truth."""
    if negated := condition.made_by(ops.NOT):
        yield from conjuncts(negated[0], not truth)
    elif parts := condition.made_by(ops.AND if truth else ops.OR):
        for part in parts:
            yield from conjuncts(part, truth)
    else:
        yield condition, truth

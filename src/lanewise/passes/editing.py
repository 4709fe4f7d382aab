"""The walk that passes share to replace ops."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Region, Value, constant
from lanewise.ir.types import BOOL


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


def rewrite_loops(region: Region, edit: Callable[[Builder, Op], bool]) -> bool:
    """As `rewrite`, for edits that consult analyses.

    The kernel is whole at each offer, and a loop that holds an edited one is not offered. What an
    edit appends before it returns False is thrown away.
    """
    changed = False
    for op in [op for op in region.ops if op.regions]:
        if any([rewrite_loops(inner, edit) for inner in op.regions]):  # noqa: C419
            changed = True
        elif op.opcode is ops.LOOP and edit(builder := Builder(location=op.location), op):
            position = region.ops.index(op)
            region.ops[position : position + 1] = builder.region.ops
            changed = True
    return changed


def insert_before(region: Region, additions: dict[Op, list[Op]]) -> None:
    """Anywhere within the region."""
    for op in region.ops:
        for inner in op.regions:
            insert_before(inner, additions)
    region.ops = [new for op in region.ops for new in (*additions.get(op, ()), op)]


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


def carry(
    loop: Op, argument: Value, initial: Value, following: Value, on_breaks: list[Value]
) -> Value:
    """Adds a carried value, and gives its result."""
    body = loop.regions[0]
    for leaving, given in zip(body.breaks, on_breaks, strict=True):
        leaving.operands.append(given)
    body.arguments.append(argument)
    body.yielded.append(following)
    loop.operands.append(initial)
    loop.results.append(Value(argument.type, loop))
    return loop.results[-1]


def with_outcome(builder: Builder, condition: Value, test: Value, truth: bool) -> Value:
    """A condition again, with one of its `conjuncts` decided."""
    op = condition.op
    if condition is test:
        return constant(BOOL, truth)
    if op is None or op.opcode not in (ops.NOT, ops.AND, ops.OR):
        return condition
    return builder.value(op.opcode, *(with_outcome(builder, x, test, truth) for x in op.operands))


def conjuncts(condition: Value, truth: bool) -> Iterator[tuple[Value, bool]]:
    """The tests, each with an outcome, that together give the condition this truth."""
    if negated := condition.made_by(ops.NOT):
        yield from conjuncts(negated[0], not truth)
    elif parts := condition.made_by(ops.AND if truth else ops.OR):
        for part in parts:
            yield from conjuncts(part, truth)
    else:
        yield condition, truth

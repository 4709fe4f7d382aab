"""The walk that passes share to replace ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Region, Value, constant
from lanewise.ir.types import BOOL, I64


def run_all(edits: Iterable[bool]) -> bool:
    """Whether any changed something. Unlike `any`, this does not stop at the first."""
    return sum(edits) > 0


def regions(region: Region) -> Iterator[Region]:
    yield region
    yield from (inner for op in region.walk() for inner in op.regions)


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

    The kernel is whole at each offer, and a loop is not offered if it is rare or holds an edited
    one. What an edit appends before it returns False is thrown away.
    """
    changed = False
    for op in [op for op in region.ops if op.regions and op.attribute != ops.RARE]:
        if run_all(rewrite_loops(inner, edit) for inner in op.regions):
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


def is_plain(loop: Op) -> bool:
    """Whether its count alone ends it."""
    return loop.operands[0].number != ops.FOREVER and not loop.regions[0].breaks


def preceding(region: Region, target: Op) -> set[Op]:
    """The ops that are sure to have run when the target does."""
    for position, op in enumerate(region.ops):
        if op is target:
            return set(region.ops[:position])
        for inner in op.regions:
            if target in inner.walk():
                return preceding(inner, target).union(region.ops[:position])
    return set()


def keeps_carried(loop: Op, values: list[Value]) -> bool:
    """Whether these are the carried values as the pass found them."""
    body = loop.regions[0]
    slots = zip(values, body.arguments[1:], loop.operands[1:], body.yielded, strict=True)
    return all(value is carried or value is first is last for value, carried, first, last in slots)


def cap_count(builder: Builder, loop: Op, passes: Value) -> None:
    count = loop.operands[0]
    unbounded = count.number == ops.FOREVER
    loop.operands[0] = passes if unbounded else builder.value(ops.MIN, count, passes)


def run_of_passes(
    builder: Builder,
    loop: Op,
    count: Value,
    carried: Sequence[Value],
    number: Callable[[Value], Value],
    decided: Mapping[Value, Value] = {},
) -> list[Value]:
    """Appends a loop whose pass k does what the loop's pass `number(k)` did."""
    old = loop.regions[0]
    with builder.inside(old.twin()) as body:
        renamed = dict(zip(old.arguments, body.arguments, strict=True))
        renamed[old.arguments[0]] = number(body.arguments[0])
        builder.effect(ops.YIELD, *copy_pass(builder, loop, renamed))
    twins = {renamed[value]: outcome for value, outcome in decided.items()}
    substitute(body.ops, twins)
    return builder.loop(count, carried, body)


def copy_pass(builder: Builder, loop: Op, renamed: dict[Value, Value]) -> list[Value]:
    """Appends the ops of one pass, and gives what it yields."""
    body = loop.regions[0]
    for op in body.ops[:-1]:
        builder.copy(op, renamed)
    return [renamed.get(value, value) for value in body.yielded]


def if_any_pass(builder: Builder, loop: Op, arm: Region, results: Sequence[Value]) -> None:
    """Puts the arm in the loop's place, to be run only if the loop has a first pass."""
    entered = builder.value(ops.LT, constant(I64, 0), loop.operands[0])
    skipped = builder.yielding(*loop.operands[1 : len(results) + 1])
    builder.define(results, builder.branch(entered, arm, skipped))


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


def replace_in_passes(loop: Op, head: Builder, replacements: dict[Value, Value]) -> None:
    """Each pass starts with the ops of `head`, which compute the replacements."""
    body = loop.regions[0]
    substitute(body.ops, replacements)
    body.ops[:0] = head.region.ops


def arm_with_copy(builder: Builder, loop: Op) -> tuple[Region, Op]:
    """An arm for a branch that gives the results of a copy of the loop, and that copy."""
    with builder.inside(Region()) as arm:
        twin = builder.copy(loop, {})
        builder.effect(ops.YIELD, *twin.results)
    return arm, twin

"""Without `debug` or `check`, `raise` quietly ends its thread, even from within an expression.

The translator marks the place with a special `trap`. This turns the marks into control flow.
"""

from __future__ import annotations

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, TRUE, Op, Region, Value, undefined
from lanewise.ir.types import BOOL

END_THREAD = "<end thread>"


def end_threads(body: Region) -> None:
    if any(op.attribute is END_THREAD for op in body.walk()):
        _in_arm(body)
        body.yielded.pop()


def _ended_by(op: Op) -> Value:
    """Makes an op say whether it ended the thread."""
    if op.attribute is END_THREAD:
        return TRUE
    if not any(inner.attribute is END_THREAD for inner in op.walk()):
        return FALSE
    if op.opcode is ops.LOOP:
        op.operands.append(FALSE)
        _in_loop(op.regions[0])
    else:
        for arm in op.regions:
            _in_arm(arm)
    op.results.append(Value(BOOL, op))
    return op.results[-1]


def _in_arm(region: Region) -> None:
    """Skips what follows the end of a thread, and yields one more value: whether it ended."""
    for position, op in enumerate(region.ops):
        if (ended := _ended_by(op)) is FALSE:
            continue
        rest, build = Region(), Builder(region, op.location)
        rest.ops = region.ops[position + 1 :]
        skipped = [*(undefined(value.type) for value in rest.yielded), TRUE]
        if ended is TRUE:
            del region.ops[position:]
            build.effect(ops.YIELD, *skipped)
        else:
            del region.ops[position + 1 :]
            _in_arm(rest)
            build.effect(ops.YIELD, *build.branch(ended, build.yielding(*skipped), rest))
        return
    region.yielded.append(FALSE)


def _in_loop(region: Region) -> None:
    carried = region.arguments[1:]
    region.arguments.append(Value(BOOL))
    original, region.ops = region.ops, []
    for op in original:
        ended = _ended_by(op)
        if op.opcode in (ops.BREAK_IF, ops.YIELD):
            op.operands.append(FALSE)
        if ended is not TRUE:
            region.ops.append(op)
        if ended is not FALSE:
            Builder(region, op.location).effect(ops.BREAK_IF, ended, *carried, TRUE)

"""Moves a store to a local array up into the arms of the branch that decides its index.

    while p > 0 and v[p - 1] > key: ...      (unrolled: each way out knows its own p)
    v[p] = key

Legal: nothing with an effect stands between the branch and the store but the store's bounds check,
which moves with it, and every lane takes exactly one arm.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.types import LOCAL
from lanewise.passes.editing import run_all

MAX_DEPTH = 12


def store_in_arms(kernel: Kernel, known: Known) -> bool:
    def visit(region: Region) -> bool:
        changed = run_all(visit(inner) for op in region.ops for inner in op.regions)
        stores = [
            op for op in region.ops if op.opcode is ops.STORE and op.operands[0].type is LOCAL
        ]
        return run_all(_move(region, store) for store in stores) or changed

    return any(op.operands[0].type is LOCAL for op in known.by_opcode[ops.STORE]) and visit(
        kernel.body
    )


def _move(region: Region, store: Op) -> bool:
    start = end = region.ops.index(store)
    while start and ((op := region.ops[start - 1]).opcode.pure or op.opcode is ops.CHECK):
        start -= 1
    branch, moved = region.ops[start - 1], region.ops[start : end + 1]
    if not start or branch.opcode is not ops.IF or not _is_decided(store.operands[0], branch):
        return False
    for arm in branch.regions:
        last, builder = arm.ops.pop(), Builder(arm)
        renamed = dict(zip(branch.results, last.operands, strict=True))
        copies = [builder.copy(op, renamed) for op in moved]
        arm.ops.append(last)
        _move(arm, copies[-1])
    region.ops[start : end + 1] = [op for op in moved if op.opcode.pure]
    return True


def _is_decided(value: Value, branch: Op, depth: int = MAX_DEPTH) -> bool:
    """Whether it is a constant in an arm, but for the array's address."""
    op = value.op
    if op is branch:
        slot = branch.results.index(value)
        return any(arm.yielded[slot].number is not None for arm in branch.regions)
    if op is None or not op.opcode.pure or not depth:
        return False
    if op.opcode is ops.SELECT:
        return op.operands[0] is branch.operands[0] and any(
            x.number is not None for x in op.operands
        )
    variables = [x for x in op.operands if x.number is None and x.type is not LOCAL]
    variables = variables or [x for x in op.operands if x.number is None]
    return len(variables) == 1 and _is_decided(variables[0], branch, depth - 1)

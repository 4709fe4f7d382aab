"""Moves a branch whose condition is invariant out of its loop, with a loop in each arm.

Legal: the condition is uniform in the warp, and in the block too if the loop has a barrier. So all
the lanes that could meet in the loop enter the same copy.
"""

from __future__ import annotations

import math

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, TRUE, Kernel, Op, Region, Value
from lanewise.ir.ops import Trait
from lanewise.passes.editing import rewrite, size

MAX_SIZE = 2048
"""In ops, of all the copies that a loop would end as."""


def unswitch(kernel: Kernel, known: Known) -> bool:
    candidates = {op: _invariant_choices(op) for op in kernel.body.walk() if op.opcode is ops.LOOP}
    if not any(candidates.values()):
        return False
    uniformity = known.uniformity

    def edit(builder: Builder, loop: Op) -> bool:
        has_barrier = loop.has(Trait.WAITS_FOR_BLOCK)
        spreads = {op: uniformity[op.operands[0]] for op in candidates[loop]}
        choices = [
            op for op, x in spreads.items() if (x.same_in_block if has_barrier else x.uniform)
        ]
        if not choices or size(loop) * _versions(loop.regions[0], set(choices), set()) > MAX_SIZE:
            return False
        condition = choices[0].operands[0]
        arms = []
        for outcome in TRUE, FALSE:
            with builder.inside(Region()) as arm:
                builder.effect(ops.YIELD, *builder.copy(loop, {condition: outcome}).results)
            arms.append(arm)
        builder.define(loop.results, builder.branch(condition, *arms))
        message = "this condition is the same in every pass, so it is tested once, outside the loop"
        kernel.remark(choices[0].location, "unswitch", message)
        return True

    return rewrite(kernel.body, ops.LOOP, edit)


def _invariant_choices(loop: Op) -> list[Op]:
    inside = loop.defined()

    def is_work(value: Value) -> bool:
        return value in inside and value.op is not None and value.op.opcode.pure

    return [
        op
        for op in loop.walk()
        if op.opcode is ops.IF or (op.opcode is ops.SELECT and any(map(is_work, op.operands)))
        if op.operands[0] not in inside and op.operands[0].number is None
    ]


def _versions(region: Region, choices: set[Op], decided: set[Value]) -> int:
    """Choices in a row multiply the copies, while those in each other's arms only add."""
    total = 1
    for op in region.ops:
        splits = op in choices and op.operands[0] not in decided
        if splits:
            decided = decided | {op.operands[0]}
        inner = [_versions(arm, choices, decided) for arm in op.regions]
        total *= sum(inner or (1, 1)) if splits else math.prod(inner)
    return total

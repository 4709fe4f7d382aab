"""Settles checks and comparisons by trying them in each thread that reaches them.

    if t % 4 == 0:
        check t + 2, 256

Legal: the operands and the guards that are heeded depend on the thread's index alone.
"""

from __future__ import annotations

import numpy as np

from lanewise.analysis.known import Known
from lanewise.backend.cpu.hot.samples import evaluate, of_thread
from lanewise.ir import ops
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.types import BOOL


def enumerate_checks(kernel: Kernel, known: Known) -> bool:
    found: dict[Value, Array | None] = {}

    def numbers(value: Value) -> Array | None:
        return evaluate(value, lambda leaf: of_thread(leaf, kernel), found, kernel.threads)

    def passes(check: Op, present: Array) -> bool:
        index, extent = map(numbers, check.operands)
        if index is None or extent is None:
            return False
        return bool(((index >= 0) & (index < extent))[present].all())

    def visit(region: Region, present: Array) -> bool:
        kept = [op for op in region.ops if op.opcode is not ops.CHECK or not passes(op, present)]
        changed, region.ops = len(kept) < len(region.ops), kept
        for op in kept:
            outcomes = numbers(op.result) if op.opcode is ops.LT else None
            if outcomes is not None and len(seen := np.unique(outcomes[present])) == 1:
                op.opcode, op.operands, changed = ops.COPY, [constant(BOOL, seen[0])], True
            truths = numbers(op.operands[0]) if op.opcode is ops.IF else None
            for inner, outcome in zip(op.regions, (True, False), strict=False):
                changed |= visit(
                    inner, present if truths is None else present & (truths == outcome)
                )
        return changed

    return visit(kernel.body, np.full(kernel.threads, True))

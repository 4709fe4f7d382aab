"""Merges loops of products with which both arms of a branch begin, and what follows them alike.

Legal: see `merger`. The merged ops still come before the rest of whichever arm would have run.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op
from lanewise.passes.editing import rewrite, substitute
from lanewise.passes.tiles.editing import has_dot
from lanewise.passes.tiles.merger import Differ, Merger, effects


def merge_arms(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, branch: Op) -> bool:
        if merged or not all(map(has_dot, branch.regions)):
            return False
        merger, pairs = Merger(Builder(), branch.operands[0], branch.defined()), []
        for pair in zip(*map(effects, branch.regions), strict=False):
            before = len(merger.builder.region.ops)
            try:
                pairs.append((merger.op(*pair), *pair))
            except Differ:
                del merger.builder.region.ops[before:]
                break
        loops = [x for x, *_ in pairs if x.opcode is ops.LOOP and has_dot(x)]
        if not loops:
            return False
        for arm, olds in zip(branch.regions, list(zip(*pairs, strict=True))[1:], strict=True):
            arm.ops = [op for op in arm.ops if op not in olds]
            for (new, *_), old in zip(pairs, olds, strict=True):
                substitute(arm.ops, dict(zip(old.results, new.results, strict=True)))
        merged.append(branch)
        builder.region.ops += [*merger.builder.region.ops, branch]
        message = "this loop is the same as one in another arm of the branch, so they share code"
        kernel.remark(loops[0].location, "merge", message)
        return True

    # After a merge the kernel is untidy, so an outer branch must wait for the next round.
    merged: list[Op] = []
    return rewrite(kernel.body, ops.IF, edit)

"""Merges loops of products with which both arms of a branch begin, and what follows them alike.

The arms may differ in scalars and in masks. The condition then selects those.

Legal: whichever arm would have run, the merged ops do the same to the same values, and still come
before the rest of that arm. The inputs of a selection are pure, so they may always be computed.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.types import BOOL
from lanewise.passes.editing import rewrite, substitute
from lanewise.passes.tiles.editing import has_dot, is_plain_loop, mask_of


class _Differ(Exception):
    pass


def merge_arms(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, branch: Op) -> bool:
        if merged or not all(map(has_dot, branch.regions)):
            return False
        merger, pairs = _Merger(branch), []
        for pair in zip(*map(_effects, branch.regions), strict=False):
            before = len(merger.builder.region.ops)
            try:
                pairs.append((merger.op(*pair), *pair))
            except _Differ:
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


def _effects(region: Region) -> list[Op]:
    return [op for op in region.ops[:-1] if not op.opcode.pure]


class _Merger:
    def __init__(self, branch: Op) -> None:
        self.condition, self.inside = branch.operands[0], branch.defined()
        self.builder = Builder(location=branch.location)
        self.merged: dict[tuple[Value, Value], Value | None] = {}
        """What stands for a value of each arm. None if nothing can."""

    def op(self, a: Op, b: Op) -> Op:
        if a.opcode is not b.opcode or a.attribute != b.attribute:
            raise _Differ
        if a.regions and not (is_plain_loop(a) and is_plain_loop(b)):
            raise _Differ
        lefts, rights = a.operands, b.operands
        if a.opcode is tiles.STORE and len(lefts) != len(rights):
            lefts, rights = ([*x.operands[:2], mask_of(self.builder, x)] for x in (a, b))
        operands, types = self.values(lefts, rights), [x.type for x in a.results]
        regions = [self.body(a.regions[0], b.regions[0], operands[1:])] if a.regions else []
        self.builder.location = a.location
        made = self.builder.append(a.opcode, operands, types, a.attribute, regions)
        self.merged.update(zip(zip(a.results, b.results, strict=True), made.results, strict=True))
        return made

    def body(self, a: Region, b: Region, initial: list[Value]) -> Region:
        if len(_effects(a)) != len(_effects(b)):
            raise _Differ
        outer, self.merged = self.merged, self.merged.copy()
        with self.builder.inside(loop_region(initial)) as body:
            arguments = zip(a.arguments, b.arguments, strict=True)
            self.merged.update(zip(arguments, body.arguments, strict=True))
            for pair in zip(_effects(a), _effects(b), strict=True):
                self.op(*pair)
            self.builder.effect(ops.YIELD, *self.values(a.yielded, b.yielded))
        self.merged = outer
        return body

    def values(self, lefts: list[Value], rights: list[Value]) -> list[Value]:
        if [x.type for x in lefts] != [x.type for x in rights]:
            raise _Differ
        return [self.value(*pair) for pair in zip(lefts, rights, strict=True)]

    def value(self, a: Value, b: Value) -> Value:
        if a is not b and (a, b) not in self.merged:
            self.merged[a, b] = self.alike(a, b) or self.selected(a, b)
        if merged := a if a is b else self.merged[a, b]:
            return merged
        raise _Differ

    def alike(self, a: Value, b: Value) -> Value | None:
        try:
            return self.op(a.op, b.op).result if a.op and b.op and a.op.opcode.pure else None
        except _Differ:
            return None

    def selected(self, a: Value, b: Value) -> Value | None:
        """Selecting among other tiles, or among constants, would hide strides and alignments."""
        is_mask = a.type.name == BOOL.name
        if not is_mask and (a.type.shape or a.number is not None or b.number is not None):
            return None
        try:
            return self.builder.value(
                ops.SELECT, self.condition, *(self.lifted(x, {}) for x in (a, b))
            )
        except _Differ:
            return None

    def lifted(self, value: Value, renamed: dict[Value, Value]) -> Value:
        """The value, computed outside the branch."""
        if value in self.inside and value not in renamed:
            if value.op is None or not value.op.opcode.pure:
                raise _Differ
            for operand in value.op.operands:
                self.lifted(operand, renamed)
            self.builder.copy(value.op, renamed)
        return renamed.get(value, value)

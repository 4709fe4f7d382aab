"""Makes one piece of code of two that differ only in scalars and masks, which a condition selects.

Legal: under either outcome, the merged ops do the same to the same values as that piece did. The
inputs of a selection are pure, so they may always be computed.
"""

from __future__ import annotations

from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import TRUE, Op, Region, Value
from lanewise.ir.types import BOOL
from lanewise.passes.tiles.editing import is_plain_loop, mask_of


class Differ(Exception):
    pass


def effects(region: Region) -> list[Op]:
    return [op for op in region.ops[:-1] if not op.opcode.pure]


class Merger:
    def __init__(self, builder: Builder, condition: Value, inside: set[Value]) -> None:
        """The values `inside` the two pieces do not exist where the merged code will stand."""
        self.builder, self.condition, self.inside = builder, condition, inside
        self.merged: dict[tuple[Value, Value], Value | None] = {}
        """What stands for a value of each piece. None if nothing can."""

    def op(self, a: Op, b: Op) -> Op:
        if a.opcode is not b.opcode or a.attribute != b.attribute:
            raise Differ
        if a.regions and not (is_plain_loop(a) and is_plain_loop(b)):
            raise Differ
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
        if len(effects(a)) != len(effects(b)):
            raise Differ
        outer, self.merged = self.merged, self.merged.copy()
        with self.builder.inside(loop_region(initial)) as body:
            arguments = zip(a.arguments, b.arguments, strict=True)
            self.merged.update(zip(arguments, body.arguments, strict=True))
            for pair in zip(effects(a), effects(b), strict=True):
                self.op(*pair)
            self.builder.effect(ops.YIELD, *self.values(a.yielded, b.yielded))
        self.merged = outer
        return body

    def values(self, lefts: list[Value], rights: list[Value]) -> list[Value]:
        if [x.type for x in lefts] != [x.type for x in rights]:
            raise Differ
        return [self.value(*pair) for pair in zip(lefts, rights, strict=True)]

    def value(self, a: Value, b: Value) -> Value:
        if a is b:
            return self.lifted(a, {})
        if (a, b) not in self.merged:
            self.merged[a, b] = self.alike(*self.reshaped(a, b)) or self.selected(a, b)
        if merged := self.merged[a, b]:
            return merged
        raise Differ

    def reshaped(self, a: Value, b: Value) -> tuple[Value, Value]:
        """Spells one mask as the other is, so that the selection is among few elements."""
        if a.type.name != BOOL.name:
            return a, b
        if twin := self.spelled_like(b, a):
            return twin, b
        return a, self.spelled_like(a, b) or b

    def spelled_like(self, model: Value, mask: Value) -> Value | None:
        op, builder = model.op, self.builder
        if op and op.opcode in (tiles.BROADCAST, tiles.RESHAPE) and (same := tiles.scalar_of(mask)):
            inner = tiles.splat(builder, same, op.operands[0].type.shape)
            return builder.value(op.opcode, inner, type=mask.type, attribute=op.attribute)
        if tiles.made_by_each(model, "arith.andi")[:1] == [mask]:
            return tiles.each(
                builder, "arith.andi", mask, tiles.splat(builder, TRUE, mask.type.shape)
            )
        return None

    def alike(self, a: Value, b: Value) -> Value | None:
        try:
            return self.op(a.op, b.op).result if a.op and b.op and a.op.opcode.pure else None
        except Differ:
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
        except Differ:
            return None

    def lifted(self, value: Value, renamed: dict[Value, Value]) -> Value:
        """The value, computed outside the pieces."""
        if value in self.inside and value not in renamed:
            if value.op is None or not value.op.opcode.pure:
                raise Differ
            for operand in value.op.operands:
                self.lifted(operand, renamed)
            self.builder.copy(value.op, renamed)
        return renamed.get(value, value)

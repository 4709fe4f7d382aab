"""Reductions and scans along an axis: first over the passes of a loop, then across the lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.ir import ops, tiles
from lanewise.ir.expression import Expr, branch
from lanewise.ir.nodes import Op, Value, constant, undefined
from lanewise.ir.types import BOOL, Type
from lanewise.passes.tiles.lowering.elements import OPCODES, held_as
from lanewise.passes.tiles.lowering.places import (
    EVERYONE,
    LANE_BITS,
    Buffer,
    Partial,
    Place,
    Warp,
    axes,
    complete,
    pick,
    width,
)

Values = Sequence[Value]


class Fold(NamedTuple):
    warp: Warp
    op: Op
    elements: Callable[[Place], Values]
    """Those of the op's operands."""
    combine: Callable[[Values], Values]
    """Takes the earlier elements and then the later ones."""

    @property
    def tile(self) -> Type:
        return self.op.operands[0].type

    @property
    def axis(self) -> range:
        return axes(self.tile.shape)[int(self.op.attribute.integer("axis"))]

    @property
    def across_lanes(self) -> list[int]:
        return [position for position in self.axis if position < LANE_BITS]

    @property
    def across_passes(self) -> list[int]:
        return [position for position in self.axis if position >= LANE_BITS]

    def for_each_line(self, visit: Callable[[Partial], None]) -> None:
        others = [axis for axis in axes(self.tile.shape) if axis != self.axis]
        self.warp.nest(others, self.warp.in_lanes(width(self.tile)), visit)
        self.warp.synchronize()

    def combine_if(self, condition: Expr, earlier: Values, later: Values) -> Values:
        def exprs(values: Values) -> list[Expr]:
            return [*map(self.warp.expr, values)]

        if condition.value.number == 0:
            return later
        both = branch(
            condition, lambda: exprs(self.combine([*earlier, *later])), lambda: exprs(later)
        )
        return [x.value for x in both]

    def nothing(self) -> Values:
        return [undefined(held_as(operand.type)) for operand in self.op.operands]


def _native(op: Op) -> str | None:
    """The name of the warp's own reduction that does what the combiner does."""
    region = op.attribute.combiner.region
    only, type = region.ops[0], region.arguments[0].type
    if len(region.ops) != 2 or set(only.operands) != set(region.arguments):
        return None
    opcode = OPCODES.get(only.attribute.name) if only.opcode is tiles.EACH else only.opcode
    is_plain = type is not BOOL and held_as(type) is type and region.yielded == only.results
    return opcode.name if opcode and is_plain and opcode.name in ops.REDUCTIONS else None


def reduce(fold: Fold, buffers: Sequence[Buffer]) -> Values:
    """Fills the buffers. With none, the results are scalars, and it gives them."""
    warp, native, scalars = fold.warp, _native(fold.op), list[Value]()
    initial = fold.nothing()
    if native:
        initial = [constant(initial[0].type, ops.identity(native, initial[0].type))]

    def line(chosen: Partial) -> None:
        def accumulate(more: Partial, totals: Values) -> Values:
            elements = fold.elements(complete(chosen | more))
            if native and more:
                return fold.combine([*totals, *elements])
            return fold.combine_if(warp.number(tuple(more.values())) > 0, totals, elements)

        totals = warp.repeat(fold.across_passes, initial, accumulate)
        if native and len(fold.across_lanes) == LANE_BITS:
            totals = [warp.builder.value(ops.REDUCE, EVERYONE, totals[0], attribute=native)]
        else:
            for position in fold.across_lanes:
                totals = fold.combine(
                    [*totals, *(warp.shuffle(x, "xor", 1 << position) for x in totals)]
                )
            if not buffers or len(fold.across_lanes) == LANE_BITS:
                totals = [warp.shuffle(x, "index", 0) for x in totals]
        if not buffers:
            scalars.extend(totals)
            return
        place = pick(chosen, (n for n in range(width(fold.tile)) if n not in fold.axis))
        is_ragged = 0 < len(fold.across_lanes) < LANE_BITS
        with warp.builder.when(warp.first_copy(place).value if is_ragged else constant(BOOL, 1)):
            for buffer, total in zip(buffers, totals, strict=True):
                warp.write(buffer, place, total)

    fold.for_each_line(line)
    return scalars


def scan(fold: Fold, buffers: Sequence[Buffer]) -> None:
    warp, backward = fold.warp, fold.op.attribute.text("reverse") == "true"
    ones = sum(1 << position for position in fold.across_lanes)
    progress = (warp.lane ^ ones if backward else warp.lane) & ones

    def line(chosen: Partial) -> None:
        def advance(more: Partial, carried: Values) -> Values:
            place = complete(chosen | more)
            totals = fold.elements(place)
            for distance in (1 << position for position in fold.across_lanes):
                earlier = [warp.shuffle(x, "down" if backward else "up", distance) for x in totals]
                totals = fold.combine_if(progress > distance - 1, earlier, totals)
            first = (1 << len(more)) - 1 if backward else 0
            totals = fold.combine_if(
                ~warp.number(tuple(more.values())).equals(first), carried, totals
            )
            for buffer, total in zip(buffers, totals, strict=True):
                warp.write(buffer, place, total)
            if not more or not ones:
                return totals
            last = warp.lane & ~ones if backward else warp.lane | ones
            if len(fold.across_lanes) == LANE_BITS:
                last = last.like(0 if backward else ones)
            return [warp.shuffle(x, "index", last) for x in totals]

        warp.repeat(fold.across_passes, fold.nothing(), advance, backward)

    fold.for_each_line(line)

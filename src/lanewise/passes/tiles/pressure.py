"""Which loops carry more sums than they should."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.ir import ops, tiles
from lanewise.ir.nodes import Op, Region, Value
from lanewise.passes.tiles.editing import has_dot, is_plain_loop


def sums(loop: Op) -> list[Value]:
    """The results that are tiles of floats, or that a `dot` makes."""
    pairs = zip(loop.results, loop.regions[0].yielded, strict=True)
    return [
        x
        for x, last in pairs
        if x.type.shape and (x.type.kind == "float" or last.made_by(tiles.DOT))
    ]


def pressure(loop: Op) -> int:
    """In registers of 32 bits, over all of a program's threads."""
    return sum(tiles.count(x.type) * x.type.bits // 32 for x in sums(loop))


def crowded_loops(region: Region, registers: int) -> Iterator[tuple[Region, Op]]:
    """A kernel takes the resources of its greediest arm, so none should need more than another."""
    for op in region.ops:
        if is_plain_loop(op) and pressure(op) > registers:
            yield region, op
        for inner in op.regions:
            others = (x for arm in op.regions if arm is not inner for x in arm.walk())
            rivals = [pressure(x) for x in others if x.opcode is ops.LOOP and has_dot(x)]
            yield from crowded_loops(inner, min(registers, max(rivals, default=registers)))

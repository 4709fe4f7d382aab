"""Where the ops that only move elements take them from, and along which axis pointers run."""

from __future__ import annotations

from lanewise.ir import ops, tiles
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import I32
from lanewise.passes.tiles.lowering.places import Bit, Place, axes, bits_of, flattened, pick, width

MIN_RUN_BITS = 3
"""Fewer consecutive elements than 2 to this power make no vector access."""
_KEEPING_STEPS = (tiles.ADD_POINTER, "arith.addi", "arith.extsi", "arith.remsi", "tt.bitcast")


def source_place(op: Op, place: Place) -> Place | None:
    """The place in the first operand, if the op is a view of that."""
    own = axes(op.result.type.shape)
    match op.opcode:
        case tiles.SPLAT:
            return ()
        case tiles.RESHAPE | tiles.HINTED | ops.COPY:
            return place
        case tiles.SPLIT:
            return bits_of(op.attribute.result, 1) + place
        case tiles.BROADCAST:
            extents = zip(own, op.operands[0].type.shape, strict=True)
            return flattened([pick(place, axis) for axis, extent in extents if extent > 1])
        case tiles.TRANSPOSE:
            order = op.attribute.integers("order")
            return flattened([pick(place, own[order.index(n)]) for n in range(len(own))])
    return None


def leading_axis(op: Op) -> range:
    """For a load or a store whose pointers seem consecutive along another axis than the last."""
    if op.opcode not in (tiles.LOAD, tiles.STORE):
        return range(0)
    pointers = op.operands[0]
    units = _unit_bits(pointers, bits_of(Value(I32), width(pointers.type)))
    starts = {bit.position for bit in units}
    long = (axis for axis in reversed(axes(pointers.type.shape)) if len(axis) >= MIN_RUN_BITS)
    found = next((axis for axis in long if axis.start in starts), range(0))
    return found if found.start else range(0)


def _unit_bits(tile: Value, place: Place) -> set[Bit]:
    """The bits of the place that add one to the element."""
    found, seen, pending = set[Bit](), set(), [(tile, place)]
    while pending:
        tile, place = visit = pending.pop()
        if tile.op is None or not place or visit in seen:
            continue
        seen.add(visit)
        if tile.op.opcode is tiles.RANGE:
            found.add(place[0])
        elif tiles.is_each(tile.op, *_KEEPING_STEPS):
            pending += [(operand, place) for operand in tile.op.operands]
        elif source := source_place(tile.op, place):
            pending.append((tile.op.operands[0], source))
    return found

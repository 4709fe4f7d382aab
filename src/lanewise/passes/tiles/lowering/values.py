"""What each value of a tile kernel has become, and the code that computes a tile's element."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.ir import ops, tiles
from lanewise.ir.nodes import Op, Value, constant, is_undefined, undefined
from lanewise.ir.tile_formats import bit_pattern
from lanewise.ir.tiles import Combiner
from lanewise.ir.types import I32
from lanewise.passes.tiles.lowering.elements import compute, held_as, unsupported
from lanewise.passes.tiles.lowering.memory import Memory
from lanewise.passes.tiles.lowering.places import (
    Buffer,
    Place,
    Warp,
    axes,
    bits_of,
    flattened,
    pick,
)
from lanewise.passes.tiles.lowering.views import source_place

Combine = Callable[[Combiner, Sequence[Value]], Sequence[Value]]


class Values:
    def __init__(self, warp: Warp, memory: Memory, combine: Combine) -> None:
        self.warp, self.memory, self.combine = warp, memory, combine
        self.scalars: dict[Value, Value] = {}
        self.buffers: dict[Value, Buffer] = {}
        self.unfilled: dict[Value, Buffer] = {}
        """The next loop that reads one of these tiles visits all of it, and fills its buffer."""

    def element(self, value: Value, place: Place = ()) -> Value:
        if value.number is not None:
            return self._constant(value)
        if value in self.scalars:
            return self.scalars[value]
        if (value, place) not in self.warp.known:
            if value in self.buffers:
                made = self.warp.read(self.buffers[value], place)
            else:
                assert value.op
                made = self.compute(value.op, place)
            if buffer := self.unfilled.pop(value, None):
                self.warp.write(buffer, place, made)
                self.buffers[value] = buffer
            self.warp.known[value, place] = made
        return self.warp.known[value, place]

    def operands(self, op: Op, place: Place) -> list[Value]:
        return [self.element(operand, place) for operand in op.operands]

    def _constant(self, value: Value) -> Value:
        if is_undefined(value):
            return undefined(held_as(value.type))
        if value.type.name in tiles.NARROW_FLOATS:
            return constant(held_as(value.type), bit_pattern(value))
        return constant(held_as(value.type), value.number)

    def compute(self, op: Op, place: Place) -> Value:
        builder = self.warp.builder
        reader, builder.location = builder.location, op.location
        made = self._computed(op, place)
        builder.location = reader
        return made

    def _computed(self, op: Op, place: Place) -> Value:
        warp, type = self.warp, op.result.type
        spelling: tiles.Spelling = op.attribute
        if (source := source_place(op, place)) is not None:
            return self.element(op.operands[0], source)
        match op.opcode:
            case tiles.RANGE:
                return (warp.number(place) + spelling.integer("start")).value
            case tiles.GATHER:
                return self._gathered(op, place)
            case tiles.JOIN | tiles.CONCATENATE:
                is_join = op.opcode is tiles.JOIN
                which, rest = (place[:1], place[1:]) if is_join else (place[-1:], place[:-1])
                is_first = warp.number(which).equals(0).value
                return warp.builder.value(ops.SELECT, is_first, *self.operands(op, rest))
            case tiles.LOAD | tiles.VOLATILE_LOAD:
                return self.memory.load(op, place, *self.operands(op, place))
            case tiles.EACH if spelling.combiner:
                if spelling.integer("pack") != 1:
                    raise unsupported("`tt.map_elementwise` with `pack` above one", warp.lane)
                return self.combine(spelling.combiner, self.operands(op, place))[spelling.result]
            case tiles.EACH:
                operands = [*map(warp.expr, self.operands(op, place))]
                return compute(spelling, operands, [x.type for x in op.operands], type).value
        if isinstance(spelling, tiles.Spelling):
            raise unsupported(f"Triton's op `{spelling.name}`", warp.lane)
        values = self.operands(op, place)
        return warp.builder.value(op.opcode, *values, type=held_as(type), attribute=spelling)

    def _gathered(self, op: Op, place: Place) -> Value:
        """Only the index's low bits are read, so it cannot lead out of the tile."""
        (source, indices), axis = op.operands, op.attribute.integer("axis")
        coordinates = [pick(place, own) for own in axes(indices.type.shape)]
        index = self.warp.expr(self.element(indices, place)).resized(I32)
        coordinates[axis] = bits_of(index.value, len(axes(source.type.shape)[axis]))
        return self.element(source, flattened(coordinates))

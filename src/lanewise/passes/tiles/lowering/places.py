"""Places in tiles, and the loops and lanes that visit them.

A place is the bits of an element's number, lowest first. As extents are powers of two, an axis is a
run of those bits, and every reshape, transpose and broadcast only rearranges them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import Value, constant
from lanewise.ir.ops import Allocation
from lanewise.ir.types import BOOL, GENERIC, I8, I32, I64, Type

LANE_BITS = 5
LANES = 1 << LANE_BITS
EVERYONE = constant(I64, (1 << LANES) - 1)


class Bit(NamedTuple):
    source: Value
    position: int


Place = tuple[Bit, ...]
Partial = dict[int, Bit]
"""The bits of a place that are chosen so far, by their position."""


def bits_of(source: Value | int, width: int) -> Place:
    value = constant(I32, source) if isinstance(source, int) else source
    return tuple(Bit(value, position) for position in range(width))


def axes(shape: Sequence[int]) -> list[range]:
    """The positions of each axis's bits."""
    ends = list(accumulate((extent.bit_length() - 1 for extent in reversed(shape)), initial=0))
    return [range(*ends[n : n + 2]) for n in reversed(range(len(shape)))]


def width(type: Type) -> int:
    return sum(map(len, axes(type.shape)))


def pick(place: Place | Partial, positions: Iterable[int]) -> Place:
    return tuple(place[position] for position in positions)


def complete(partial: Partial) -> Place:
    return pick(partial, range(len(partial)))


def flattened(coordinates: Sequence[Place]) -> Place:
    return tuple(bit for coordinate in reversed(coordinates) for bit in coordinate)


def led_by(axis: range, bits: int) -> list[int]:
    """The positions of a place, with those of one axis first."""
    return [*axis, *(position for position in range(bits) if position not in axis)]


class Buffer(NamedTuple):
    """Scratch memory for a tile. It has room for at least one element a lane."""

    address: Value
    element: Type
    leading: range = range(0)
    """The axis that is fastest in memory, if that is not the last."""

    @property
    def stored_as(self) -> Type:
        return I8 if self.element is BOOL else self.element


class Warp:
    """Emits the code of the one warp that runs a program."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.lane = Expr(builder, builder.value(ops.LANE_ID))
        self.lanes = bits_of(self.lane.value, LANE_BITS)
        self.lane_fields: dict[Value, int] = {}
        """The values that are runs of a lane's bits, each with the mask of those."""
        self.known: dict[tuple[Value, Place], Value] = {}
        """The elements that the code so far has computed."""
        self._buffers = 0

    def expr(self, value: Value) -> Expr:
        return Expr(self.builder, value)

    def number(self, place: Place, type: Type = I32, scale: int = 1) -> Expr:
        total = self.expr(constant(type, 0))
        runs = groupby(enumerate(place), lambda x: (x[1].source, x[1].position - x[0]))
        for (source, _), run in runs:
            (position, (_, first)), *rest = run
            ones = (2 << len(rest)) - 1
            field = self.expr(source)
            field = ((field >> first if first else field) & ones).resized(type)
            if source is self.lane.value:
                self.lane_fields[field.value] = ones << first
            field = field * (scale << position) if scale << position > 1 else field
            total = field if total.value.number == 0 else total + field
        return total

    def in_lanes(self, bits: int) -> Partial:
        """The lowest bits of a place. Where a tile is smaller than the warp, lanes repeat it."""
        return dict(enumerate(self.lanes[:bits]))

    def repeat(
        self,
        positions: Sequence[int],
        initial: Sequence[Value],
        step: Callable[[Partial, Sequence[Value]], Sequence[Value]],
        backward: bool = False,
    ) -> Sequence[Value]:
        """Runs `step` on each choice of these bits and the carried values."""
        if not positions:
            return step({}, initial)
        builder, passes = self.builder, 1 << len(positions)
        outer, self.known = self.known, self.known.copy()
        with builder.inside(loop_region(initial)) as body:
            counter = self.expr(body.arguments[0])
            chosen = bits_of((passes - 1 - counter if backward else counter).value, len(positions))
            following = step(dict(zip(positions, chosen, strict=True)), body.arguments[1:])
            builder.effect(ops.YIELD, *following)
        self.known = outer
        return builder.loop(constant(I64, passes), initial, body)

    def nest(
        self, groups: Sequence[Sequence[int]], chosen: Partial, visit: Callable[[Partial], None]
    ) -> None:
        """A loop for each group of positions, outermost first, over those not yet chosen."""

        def inner(more: Partial, _: Sequence[Value]) -> Sequence[Value]:
            self.nest(groups[1:], chosen | more, visit)
            return ()

        if groups:
            self.repeat([position for position in groups[0] if position not in chosen], (), inner)
        else:
            visit(chosen)

    def sweep(self, type: Type, visit: Callable[[Place], None], leading: range = range(0)) -> None:
        """Visits each place of a tile: in order, unless the lanes are to run along another axis."""
        lanes = dict(zip(led_by(leading, width(type)), self.lanes, strict=False))
        loops = [*(axis for axis in axes(type.shape) if axis != leading), leading]
        self.nest(loops, lanes, lambda chosen: visit(complete(chosen)))
        self.synchronize()

    def synchronize(self) -> None:
        """Lanes read what others wrote. This costs nothing, and tells the optimizer so."""
        self.builder.effect(ops.SYNCWARP, EVERYONE)
        self.known = {}

    def first_copy(self, place: Place) -> Expr:
        """Whether this is the first of the lanes that are at the place."""
        unused = sum(1 << bit.position for bit in self.lanes if bit not in place)
        return (self.lane & unused if unused else self.lane.like(0)).equals(0)

    def shuffle(self, value: Value, mode: str, operand: Expr | int) -> Value:
        word = self.expr(value).convert(ops.ZEXT, I32).value if value.type is BOOL else value
        lane = self.lane.like(operand).value
        moved = self.builder.value(ops.SHUFFLE, EVERYONE, word, lane, attribute=mode)
        return self.expr(moved).equals(1).value if value.type is BOOL else moved

    # Scratch memory

    def allocate(self, element: Type, bits: int) -> Buffer:
        self._buffers += 1
        allocation = Allocation(self._buffers, "a tile", element.size << max(bits, LANE_BITS))
        return Buffer(self.builder.value(ops.ALLOC, type=GENERIC, attribute=allocation), element)

    def at(self, buffer: Buffer, place: Place) -> Value:
        place = pick(place, led_by(buffer.leading, len(place)))
        offset = self.number(place, I64, buffer.element.size)
        return self.builder.value(ops.OFFSET, buffer.address, offset.value)

    def read(self, buffer: Buffer, place: Place) -> Value:
        stored = self.builder.value(ops.LOAD, self.at(buffer, place), type=buffer.stored_as)
        return (~self.expr(stored).equals(0)).value if buffer.element is BOOL else stored

    def write(self, buffer: Buffer, place: Place, value: Value) -> None:
        if place and place == self.lanes[: len(place)] and not buffer.leading:
            place = self.lanes
        if buffer.element is BOOL:
            value = self.builder.value(ops.ZEXT, value, type=I8)
        self.builder.effect(ops.STORE, self.at(buffer, place), value)

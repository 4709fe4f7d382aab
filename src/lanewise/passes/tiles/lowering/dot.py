"""A matrix product, with a block of the result held in registers.

Both factors are first packed in scratch memory, in the type of the sum. The right one is laid out
in panels a warp wide, so that the innermost loop reads it straight through.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.ir import ops
from lanewise.ir.expression import Expr, fma
from lanewise.ir.nodes import Op, Value
from lanewise.ir.tiles import NARROW_FLOATS
from lanewise.ir.types import F32, Type
from lanewise.passes.tiles.lowering.elements import held_as, rounded, widened
from lanewise.passes.tiles.lowering.places import (
    LANE_BITS,
    Buffer,
    Partial,
    Place,
    Warp,
    axes,
    bits_of,
    complete,
    pick,
    width,
)

Element = Callable[[Value, Place], Value]


def multiply(warp: Warp, op: Op, element: Element, result: Buffer, register_bytes: int) -> None:
    """`register_bytes` is the size of all the processor's vector registers together."""
    left, right, addend = op.operands
    type = F32 if addend.type.name in NARROW_FLOATS else held_as(addend.type)
    *batch, rows, columns = axes(addend.type.shape)
    depth = len(axes(left.type.shape)[-1])

    def term(tile: Value, place: Place) -> Expr:
        return _converted(widened(warp.expr(element(tile, place)), tile.type), type)

    def in_panels(place: Place) -> Place:
        narrow, n = min(len(columns), LANE_BITS), len(columns)
        return place[:narrow] + place[n : n + depth] + place[narrow:n] + place[n + depth :]

    a, b = (warp.allocate(type, width(tile.type)) for tile in (left, right))
    warp.sweep(left.type, lambda at: warp.write(a, at, term(left, at).value))
    warp.sweep(right.type, lambda at: warp.write(b, in_panels(at), term(right, at).value))

    # Half of the registers hold sums, which leaves the others for the factors.
    room = max(register_bytes // 2 // (type.size << LANE_BITS), 1).bit_length() - 1
    blocked = [n for n in (*rows, *columns) if n >= LANE_BITS][:room]
    members = [
        dict(zip(blocked, bits_of(n, len(blocked)), strict=True)) for n in range(1 << len(blocked))
    ]

    def block(chosen: Partial) -> None:
        places = [complete(chosen | member) for member in members]

        def step(inner: Partial, sums: Sequence[Value]) -> list[Value]:
            k, following = complete(inner), []
            for place, total in zip(places, map(warp.expr, sums), strict=True):
                outer = place[rows.stop :]
                x = warp.expr(warp.read(a, k + pick(place, rows) + outer))
                y = warp.expr(warp.read(b, in_panels(pick(place, columns) + k + outer)))
                following.append(
                    (fma(x, y, total) if type.kind == "float" else x * y + total).value
                )
            return following

        sums = warp.repeat(range(depth), [term(addend, at).value for at in places], step)
        for place, total in zip(places, map(warp.expr, sums), strict=True):
            warp.write(result, place, (rounded(total, addend.type) if type is F32 else total).value)

    loops = [[n for n in axis if n not in blocked] for axis in (*batch, columns, rows)]
    warp.nest(loops, warp.in_lanes(width(addend.type)), block)
    warp.synchronize()


def _converted(number: Expr, type: Type) -> Expr:
    if type.kind == "int":
        return number.resized(type)
    return number if number.type is type else number.convert(ops.FCAST, type)

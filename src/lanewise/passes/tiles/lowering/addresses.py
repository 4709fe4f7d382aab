"""Brings a warp's addresses to a form in which the back end sees that they are consecutive.

Offsets have 32 bits, and so may wrap between two lanes as far as the optimizer can tell. Here the
step from lane to lane is taken out and added in 64 bits, as in a GPU's vector access. That changes
an address only if its offset is within a few steps of 2^31.

Where the step is not plain, as after a remainder or in indices that were loaded, the warp tests it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from lanewise.analysis.linear import Linear, Sums
from lanewise.ir import ops
from lanewise.ir.expression import Expr, branch
from lanewise.ir.nodes import Value
from lanewise.ir.types import I64, Type
from lanewise.passes.tiles.lowering.places import EVERYONE, LANES, Place, Warp, axes, pick
from lanewise.passes.tiles.lowering.views import MIN_RUN_BITS

_MAX_STEP = 64


class Addresses:
    def __init__(self, warp: Warp) -> None:
        self.warp, self.sums = warp, Sums()
        self._lane_bits: dict[Value, int] = {warp.lane.value: LANES - 1}

    def lane_bits(self, value: Value) -> int:
        """The mask of the bits of a lane's number that the value depends on."""
        op = value.op
        if value not in self._lane_bits:
            inputs = [] if op is None else [*op.operands]
            if op and op.opcode is ops.IF:
                inputs += [x for arm in op.regions for x in arm.yielded]
            own = self.warp.lane_fields.get(value)
            self._lane_bits[value] = own or reduce(or_, map(self.lane_bits, inputs), 0)
        return self._lane_bits[value]

    def access(
        self,
        address: Value,
        tile: Type,
        place: Place,
        size: int,
        emit: Callable[[Expr], Sequence[Expr]],
    ) -> Sequence[Expr]:
        """Emits an access to elements of `size` bytes, once or twice, and gives its results."""
        warp, run = self.warp, self._run(tile, place)
        ones = sum(1 << bit.position for bit in run)
        if plain := self._plain(address, ones):
            return emit(plain)
        rest, moving = self._parted(address, ones)
        (term, factor), *others = moving.terms.items()
        if others or factor != size:
            steady, varying, step, scale = Linear({}), self._built(moving, I64), size, 1
        else:
            (inner,) = term.made_by(ops.SEXT) or [term]
            steady, part = self._parted(inner, ones)
            varying, step, scale = self._built(part, inner.type), 1, size
        first = warp.expr(warp.shuffle(varying.value, "index", 0))
        in_line = varying.equals(first + warp.number(run, varying.type, step))
        strays = warp.expr(warp.builder.value(ops.BALLOT, EVERYONE, (~in_line).value))
        start = self._built(rest, I64)
        start += (self._built(steady, varying.type) + first).resized(I64) * scale
        consecutive = start + warp.number(run, I64, size)
        return branch(strays.equals(0), lambda: emit(consecutive), lambda: emit(warp.expr(address)))

    def _run(self, tile: Type, place: Place) -> Place:
        """The lowest bits of a lane's number, along which the addresses may be consecutive."""
        lanes = self.warp.lanes
        axis = next((x for x in axes(tile.shape) if lanes[0] in pick(place, x)), range(0))
        along = tuple(bit for bit in lanes if bit in pick(place, axis))
        return along if len(along) >= MIN_RUN_BITS else tuple(x for x in lanes if x in place)

    def _parted(self, value: Value, ones: int) -> tuple[Linear, Linear]:
        """The terms that are the same along a run, and the others."""
        whole = self.sums[value]
        moving = Linear({x: n for x, n in whole.terms.items() if self.lane_bits(x) & ones})
        return whole.minus(moving), moving

    def _built(self, form: Linear, type: Type) -> Expr:
        return self.warp.expr(form.build(self.warp.builder.value, type))

    def _plain(self, address: Value, ones: int) -> Expr | None:
        """The address as a start, plus multiples of the lane's bits."""
        steady, moving = self._parted(address, ones)
        total = self._built(steady, I64)
        for term, factor in moving.terms.items():
            (inner,) = term.made_by(ops.SEXT) or [term]
            start, steps = self._parted(inner, ones)
            wide = self._built(start, inner.type).resized(I64)
            for field, step in steps.terms.items():
                if field not in self.warp.lane_fields or abs(step) > _MAX_STEP:
                    return None
                wide += self.warp.expr(field).resized(I64) * step
            total += wide * factor
        return total

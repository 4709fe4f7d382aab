"""A carried tile whose elements all advance together becomes an invariant tile plus a scalar.

Legal: sums of integers may be regrouped, wrapping or not, and each step of a pointer is widened
before it is added, as `addptr` does.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import BOOL, I64
from lanewise.passes.editing import carry, replace_in_passes, rewrite


def carry_offsets(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body = loop.regions[0]
        for slot, carried in enumerate(body.arguments[1:]):
            ways_out = [body.yielded[slot], *(x.operands[slot + 1] for x in body.breaks)]
            steps = [_steps(value, carried) for value in ways_out]
            if (
                carried.type.shape
                and carried.type.name != BOOL.name
                and steps[0]
                and None not in steps
            ):
                _close(builder, loop, slot, [x or [] for x in steps])
                return True
        return False

    return rewrite(kernel.body, ops.LOOP, edit)


def _steps(value: Value, start: Value) -> list[Value] | None:
    """The scalars that lead from the one tile to the other."""
    if value is start:
        return []
    operands = tiles.made_by_each(value, tiles.ADD_POINTER, "arith.addi")
    for tile, step in (operands, operands[::-1]) if operands else ():
        scalar = tiles.scalar_of(step)
        if scalar and scalar.type.bits > 1 and (before := _steps(tile, start)) is not None:
            return [*before, scalar]
    return None


def _close(builder: Builder, loop: Op, slot: int, steps: list[list[Value]]) -> None:
    body, first = loop.regions[0], loop.operands[slot + 1]
    is_pointer = first.type.kind == "pointer"
    offset = Value(I64 if is_pointer else tiles.element(first.type))

    def moved(at: Builder, by: Value) -> Value:
        name = tiles.ADD_POINTER if is_pointer else "arith.addi"
        return tiles.each(at, name, first, tiles.splat(at, by, first.type.shape))

    totals = []
    for leaving, scalars in zip([body.ops[-1], *body.breaks], steps, strict=True):
        before, total = Builder(location=loop.location), offset
        for scalar in scalars:
            total = before.value(ops.ADD, total, before.resize(scalar, offset.type))
        position = body.ops.index(leaving)
        body.ops[position:position] = before.region.ops
        totals.append(total)
    head, old = Builder(location=loop.location), loop.results[slot]
    replace_in_passes(loop, head, {body.arguments[slot + 1]: moved(head, offset)})
    last = carry(loop, offset, constant(offset.type, 0), totals[0], totals[1:])
    loop.results[slot] = Value(old.type, loop)
    builder.region.ops.append(loop)
    builder.define([old], [moved(builder, last)])

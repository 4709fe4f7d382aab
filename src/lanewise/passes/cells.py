"""Turns reads and writes of cells into values that flow through branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Region, Value

State = dict[Hashable, Value]
"""What each cell holds."""


class Use(NamedTuple):
    """What takes the place of an op."""

    writes: Sequence[Hashable]
    emit: Callable[[Builder, State], None]


def promote(region: Region, uses: Mapping[Op, Use], state: State) -> None:
    """Leaves in `state` what the cells hold at the region's end."""
    _promote(region, uses, state, [])


def _promote(region: Region, uses: Mapping[Op, Use], state: State, outputs: list[Hashable]) -> None:
    """The region's yield and breaks also give the cells of `outputs`."""
    before, region.ops = region.ops, []
    for op in before:
        if op in uses:
            uses[op].emit(Builder(region, op.location), state)
            continue
        region.ops.append(op)
        if op.opcode is ops.YIELD or op.opcode is ops.BREAK_IF:
            op.operands += [state[cell] for cell in outputs]
        elif op.regions:
            _promote_within(op, uses, state)


def _promote_within(op: Op, uses: Mapping[Op, Use], state: State) -> None:
    within = [uses[inner] for inner in op.walk() if inner in uses]
    if not within:
        return
    changed = {cell for use in within for cell in use.writes}
    written = [cell for cell in state if cell in changed]
    for region in op.regions:
        inner_state = state.copy()
        if op.opcode is ops.LOOP:
            op.operands += [state[cell] for cell in written]
            inner_state.update({cell: Value(state[cell].type) for cell in written})
            region.arguments += [inner_state[cell] for cell in written]
        _promote(region, uses, inner_state, written)
    state.update({cell: Value(state[cell].type, op) for cell in written})
    op.results += [state[cell] for cell in written]

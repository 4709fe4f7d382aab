"""Keeps a memory cell that a loop updates in a register, and stores it once afterwards.

Legal: nothing else in the loop can touch the cell, and nothing there lets another thread rely on
seeing it. The cell is read early only if it is sure to be accessed, or was before the loop. It is
written back only if the loop is sure to write it, or has changed it.
"""

from __future__ import annotations

from collections import defaultdict

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Kernel, Op, Region, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import LOCAL, integer
from lanewise.passes.cells import State, Use, promote
from lanewise.passes.editing import if_any_pass, preceding, rewrite_loops
from lanewise.passes.first_pass import foreseeable, run_early, shows_or_orders

MAX_CELLS = 64


def promote_accumulators(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        cells = _cells(loop, known)
        if not cells or len(cells) > MAX_CELLS or shows_or_orders(loop):
            return False
        early, before = foreseeable(loop, known), preceding(kernel.body, loop)
        seen = {
            (op.operands[0], op.moved.type) for op in before if op.opcode in (ops.LOAD, ops.STORE)
        }
        firsts = {x: next((op for op in early if op in uses), None) for x, uses in cells.items()}
        cells = {
            x: uses for x, uses in cells.items() if firsts[x] or (x, uses[0].moved.type) in seen
        }
        if not cells:
            return False

        with builder.inside(Region()) as arm:
            if reached := [op for op in early if op in firsts.values()]:
                run_early(builder, loop, early, reached[-1])
            initial = {x: builder.value(ops.LOAD, x, type=cells[x][0].moved.type) for x in cells}
            state = State(initial.items())
            results, loop.results = loop.results, [Value(x.type, loop) for x in loop.results]
            arm.ops.append(loop)
            promote(arm, {op: _use(op) for uses in cells.values() for op in uses}, state)
            for address, uses in cells.items():
                is_sure = any(op in early and op.opcode is ops.STORE for op in uses)
                with builder.when(
                    TRUE if is_sure else _differ(builder, initial[address], state[address])
                ):
                    builder.effect(ops.STORE, address, state[address])
                message = "this is now updated in a register, and stored once after the loop"
                kernel.remark(uses[-1].location, "accumulator", message)
            builder.effect(ops.YIELD, *loop.results[: len(results)])
        if_any_pass(builder, loop, arm, results)
        return True

    return rewrite_loops(kernel.body, edit)


def _differ(builder: Builder, a: Value, b: Value) -> Value:
    if a.type.kind != "int":
        a, b = (builder.value(ops.BITCAST, x, type=integer(x.type.bits)) for x in (a, b))
    return builder.value(ops.NOT, builder.value(ops.EQ, a, b))


def _cells(loop: Op, known: Known) -> dict[Value, list[Op]]:
    """The invariant addresses that the loop stores to and reaches in no other way."""
    accesses = [op for op in loop.walk() if op.opcode.traits & (Trait.READS | Trait.WRITES)]
    uses: dict[Value, list[Op]] = defaultdict(list)
    for op in accesses:
        uses[op.operands[0]].append(op)
    cells = {
        address: found
        for address, found in uses.items()
        if address not in known.inside(loop)
        if any(op.opcode is ops.STORE for op in found)
        if all(
            op.opcode in (ops.LOAD, ops.STORE) and op.moved.type is found[0].moved.type
            for op in found
        )
    }

    def is_alone(address: Value) -> bool:
        others = (x for x in uses if x is not address and known.aliasing.may_overlap(x, address))
        sizes = {x: cells[x][0].moved.type.size for x in cells}
        return all(
            x in cells and known.are_apart(address, sizes[address], x, sizes[x]) for x in others
        )

    def is_broadcast(address: Value, found: list[Op]) -> bool:
        """Old code lets one lane store what the rest of its warp then loads, with no fence."""
        is_guarded = any(not op.results and op not in loop.regions[0].ops for op in found)
        return is_guarded and address.type is not LOCAL and known.uniformity[address].uniform

    return {x: found for x, found in cells.items() if is_alone(x) and not is_broadcast(x, found)}


def _use(op: Op) -> Use:
    address = op.operands[0]

    def load(builder: Builder, state: State) -> None:
        builder.define(op.results, [state[address]])

    def store(builder: Builder, state: State) -> None:
        state[address] = op.operands[1]

    return Use((), load) if op.results else Use([address], store)

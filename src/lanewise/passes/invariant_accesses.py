"""Moves invariant bounds checks and loads before their loop. `code_motion` moves the pure ops.

Legal: only what the first pass is sure to reach moves, and it runs only if there is a first pass. A
check may then fault before that pass's stores, but not before its prints or traps. A load moves
only if no check that might guard it stays behind, and if the loop cannot change or wait for its
bytes.
"""

from __future__ import annotations

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import I64
from lanewise.passes.editing import rewrite


def hoist_accesses(kernel: Kernel, known: Known) -> bool:
    aliasing = known.aliasing

    def edit(builder: Builder, loop: Op) -> bool:
        hoisted = _invariant_accesses(loop, aliasing)
        if not hoisted:
            return False
        body, results = loop.regions[0], loop.results
        body.ops = [op for op in body.ops if op not in hoisted]
        loop.results = [Value(result.type, loop) for result in results]
        entered = builder.value(ops.LT, constant(I64, 0), loop.operands[0])
        with builder.inside(Region()) as arm:
            arm.ops += [*hoisted, loop]
            builder.effect(ops.YIELD, *loop.results)
        builder.define(results, builder.branch(entered, arm, builder.yielding(*loop.operands[1:])))
        for op in hoisted:
            what = "load" if op.results else "bounds check"
            kernel.remark(op.location, "invariant", f"a {what} here is done once, before the loop")
        return True

    return rewrite(kernel.body, ops.LOOP, edit)


def _invariant_accesses(loop: Op, aliasing: Aliasing) -> dict[Op, None]:
    inside, hoisted = loop.defined(), dict[Op, None]()
    loads_may_move = loop.operands[0].number != ops.FOREVER and not loop.has(Trait.ORDERS)
    for op in loop.regions[0].ops:
        if op.opcode is ops.CHECK:
            if inside.isdisjoint(op.operands):
                hoisted[op] = None
            else:
                loads_may_move = False
        elif op.opcode is ops.LOAD:
            address = op.operands[0]
            if loads_may_move and address not in inside and not aliasing.may_write([loop], address):
                hoisted[op] = None
        elif (
            any(inner.opcode in (ops.PRINT, ops.TRAP) for inner in op.walk())
            or op.opcode is ops.BREAK_IF
        ):
            break
    return hoisted

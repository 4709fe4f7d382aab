"""Loads that need not be repeated: in each pass of a loop, or further down a region.

Legal: nothing in between can change or wait for what the load reads, or stop the kernel first. A
load that leaves a loop is masked off if the loop does not run.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import I64
from lanewise.passes.editing import rewrite_loops
from lanewise.passes.tiles.editing import restrict


def hoist_loads(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body = loop.regions[0]
        if body.breaks or any(op.opcode is tiles.ASSERT for op in loop.walk()):
            return False
        hoisted = [
            op
            for op in body.ops
            if op.opcode is tiles.LOAD and known.inside(loop).isdisjoint(op.operands)
            if not _may_change(known, loop, op)
        ]
        for load in hoisted:
            body.ops.remove(load)
            entered = builder.value(ops.LT, constant(I64, 0), loop.operands[0])
            restrict(builder, load, tiles.splat(builder, entered, load.result.type.shape))
            builder.region.ops.append(load)
            kernel.remark(load.location, "invariant", "a load here is done once, before the loop")
        builder.region.ops += [loop] if hoisted else []
        return bool(hoisted)

    return rewrite_loops(kernel.body, edit)


def _may_change(known: Known, op: Op, load: Op) -> bool:
    return op.has(Trait.ORDERS) or known.aliasing.may_write([op], load.operands[0])


def share_loads(kernel: Kernel, known: Known) -> bool:
    return _share(kernel.body, known)


def _share(region: Region, known: Known) -> bool:
    loaded: dict[tuple[Value, ...], Op] = {}
    changed = False
    for op in region.ops:
        for inner in op.regions:
            changed |= _share(inner, known)
        if op.opcode is tiles.LOAD:
            first = loaded.setdefault(tuple(op.operands), op)
            if first is not op:
                op.opcode, op.operands, op.attribute, changed = ops.COPY, [first.result], None, True
        elif not op.opcode.pure:
            loaded = {key: x for key, x in loaded.items() if not _may_change(known, op, x)}
    return changed

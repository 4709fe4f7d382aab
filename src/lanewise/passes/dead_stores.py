"""Drops a store that a later one overwrites.

Legal: the two stand in one region, and nothing between them can read the bytes, leave the region or
let another thread rely on them.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.ops import Trait
from lanewise.passes.first_pass import shows_or_orders


def drop_dead_stores(kernel: Kernel, known: Known) -> bool:
    addresses = [op.operands[0] for op in known.by_opcode[ops.STORE]]
    return len(set(addresses)) < len(addresses) and _drop(kernel.body, kernel, known)


def _drop(region: Region, kernel: Kernel, known: Known) -> bool:
    changed, dead = False, set[Op]()
    unread: dict[Value, dict[Value, Op]] = {}
    """For each root, the last store to each address."""
    for op in region.ops:
        for inner in op.regions:
            changed |= _drop(inner, kernel, known)
        if op.opcode is ops.STORE:
            stores = unread.setdefault(known.address(op.operands[0])[0], {})
            earlier, stores[op.operands[0]] = stores.get(op.operands[0]), op
            if earlier and earlier.operands[1].type.size <= op.operands[1].type.size:
                dead.add(earlier)
                kernel.remark(earlier.location, "accumulator", "only the last store here is made")
        elif op.opcode is ops.BREAK_IF or shows_or_orders(op) or op.has(Trait.CONVERGENT):
            unread.clear()
        elif not op.opcode.pure:
            reads = [x.operands[0] for x in op.walk() if x.opcode.traits & Trait.READS]
            for root in [x for x in unread if any(known.aliasing.may_overlap(x, y) for y in reads)]:
                del unread[root]
    if dead:
        region.ops = [op for op in region.ops if op not in dead]
    return changed or bool(dead)

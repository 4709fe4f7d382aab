"""Finds the atomics that a thread of the pool may add up by itself before it touches memory.

Legal: the updates commute and associate, nothing reads their results or their array, and no fence
orders them. So only their total shows, once the launch has ended.
"""

from __future__ import annotations

from lanewise.analysis.aliasing import Aliasing
from lanewise.backend.cpu.hot.probe import Probe
from lanewise.backend.cpu.opcodes import TALLY
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.ops import Trait
from lanewise.ir.types import GLOBAL

MIN_UPDATES = 1 << 16
"""In a launch. Fewer do not repay clearing and emptying the tables."""


def tally_atomics(probe: Probe) -> None:
    sites, aliasing = list(probe.sites()), Aliasing(probe.kernel)
    if any(site.op.opcode is ops.FENCE for site in sites):
        return
    used = {operand for site in sites for operand in site.op.operands}
    accesses = [site for site in sites if site.op.opcode.traits & (Trait.READS | Trait.WRITES)]

    def kind(op: Op) -> object:
        is_free = (
            op.opcode is ops.ATOMIC and op.attribute in ops.REDUCTIONS and op.result not in used
        )
        return is_free and op.result.type.kind == "int" and (op.attribute, op.result.type)

    chosen = [
        site
        for site in accesses
        if kind(site.op) and site.op.operands[0].type is GLOBAL
        if all(
            kind(other) == kind(site.op)
            for other, *_ in accesses
            if aliasing.may_overlap(site.op.operands[0], other.operands[0])
        )
    ]
    if sum(site.times for site in chosen) * probe.kernel.threads * probe.blocks >= MIN_UPDATES:
        for op, *_ in chosen:
            op.opcode, op.results = TALLY, []

"""Removes ops, results and carried values that nothing with an effect depends on.

Legal: what is removed has no effect. An unbounded loop stays, since it may wait or never end.
"""

from __future__ import annotations

from itertools import compress

from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.ops import EFFECTS

_Node = Op | Value


def remove_dead_code(kernel: Kernel) -> None:
    needs: dict[_Node, list[_Node]] = {}
    pending: list[_Node] = []
    _link(kernel.body, [], needs, pending)
    live: set[_Node] = set()
    while pending:
        node = pending.pop()
        if node not in live:
            live.add(node)
            pending += needs.get(node, ())
    _sweep(kernel.body, live)


def _link(
    region: Region, owner: list[_Node], needs: dict[_Node, list[_Node]], roots: list[_Node]
) -> None:
    for op in region.ops:
        if op.opcode is ops.YIELD or op.opcode is ops.BREAK_IF:
            continue
        unbounded = op.opcode is ops.LOOP and op.operands[0].number == ops.FOREVER
        if unbounded or (not op.opcode.pure and op.opcode.traits & EFFECTS):
            roots.append(op)
        for result in op.results:
            needs[result] = [op]
        if not op.regions:
            needs[op] = [*owner, *op.operands]
            continue
        needs[op] = [*owner, op.operands[0]]
        for inner in op.regions:
            _link(inner, [op], needs, roots)
            breaks = inner.breaks
            needs[op] += [leaving.operands[0] for leaving in breaks]
            for slot, result in enumerate(op.results):
                needs[result].append(inner.yielded[slot])
                if op.opcode is ops.LOOP:
                    # A carried value and its result share a slot, and so live or die together.
                    needs[inner.arguments[slot + 1]] = [result]
                    needs[result] += [source.operands[slot + 1] for source in (op, *breaks)]


def _sweep(region: Region, live: set[_Node]) -> None:
    region.ops = [op for op in region.ops if op in live or op.opcode in (ops.YIELD, ops.BREAK_IF)]
    for op in region.ops:
        if not op.regions:
            continue
        kept = [result in live for result in op.results]
        op.results = list(compress(op.results, kept))
        op.operands[1:] = compress(op.operands[1:], kept)
        for inner in op.regions:
            inner.arguments[1:] = compress(inner.arguments[1:], kept)
            inner.ops[-1].operands = list(compress(inner.yielded, kept))
            for leaving in inner.breaks:
                leaving.operands[1:] = compress(leaving.operands[1:], kept)
            _sweep(inner, live)

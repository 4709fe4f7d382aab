"""When a loop counts as polling: the part of the lanes' rule for waiting that concerns loops.

Lanes are polling once their passes through an unbounded loop repeat: the same lanes take part, and
everything that decides whether they leave has the same value as in the pass before.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import LOCAL

# A loop that also writes memory may be working toward its own exit, which no value shows yet.
PATIENCE_WITH_WRITERS = 1024


def sources(loop: Op, values: Iterable[Value]) -> set[Value]:
    """The values within the loop from which these are computed, in this pass or an earlier one."""
    return sources_in(loop)(values)


def sources_in(loop: Op) -> Callable[[Iterable[Value]], set[Value]]:
    """For many questions about one loop."""
    inputs: dict[Value, list[Value]] = {}
    for op in loop.walk():
        exits = [inner for region in op.regions for inner in (*region.breaks, region.ops[-1])]
        conditions = [inner.operands[0] for inner in exits if inner.opcode is ops.BREAK_IF]
        for position, result in enumerate(op.results, -len(op.results)):
            if not op.regions:
                inputs[result] = op.operands
                continue
            if op.opcode is ops.LOOP:
                carried = op.regions[0].arguments[position]
                inputs[carried] = [op.operands[position], op.regions[0].yielded[position]]
                inputs[result] = [carried]
            given = [inner.operands[position] for inner in exits]
            inputs.setdefault(result, []).extend([op.operands[0], *conditions, *given])
    inside = loop.defined()

    def search(values: Iterable[Value]) -> set[Value]:
        found, pending = set(), list(values)
        while pending:
            value = pending.pop()
            if value in inside and value not in found:
                found.add(value)
                pending += inputs.get(value, ())
        return found

    return search


def watched(loop: Op) -> set[Value]:
    """The carried values and memory reads that decide the exit; empty if the loop cannot poll."""
    body = loop.regions[0]
    if loop.operands[0].number != ops.FOREVER:
        return set()
    deciding = sources(loop, (op.operands[0] for op in body.breaks))
    reads = {value for value in deciding if value.op and value.op.opcode.traits & Trait.READS}
    if not reads or body.arguments[0] in deciding:
        return set()
    return reads | deciding.intersection(body.arguments)


def may_wait(loop: Op) -> bool:
    """Whether the loop may be there to see another thread's write."""
    is_endless = loop.operands[0].number == ops.FOREVER and not loop.regions[0].breaks
    return is_endless or bool(watched(loop))


def synchronizes(op: Op) -> bool:
    """Whether other threads' writes may have to be seen within it, or its own be seen by them."""
    return op.has(Trait.ORDERS) or any(x.opcode is ops.LOOP and may_wait(x) for x in op.walk())


def patience(loop: Op) -> int:
    """How many passes must repeat before the lanes count as polling."""
    polled = watched(loop)
    writes = (op for op in loop.walk() if op.opcode.traits & Trait.WRITES)
    others = (op for op in writes if op.operands[0].type is not LOCAL)
    return PATIENCE_WITH_WRITERS if any(polled.isdisjoint(op.results) for op in others) else 1

"""Combines integer atomics whose results are unused: first a thread's own, then a warp's.

Legal: these updates commute and associate, and their order may vary anyway. One is delayed only
past code that cannot read its array, wait for another thread or publish anything. A warp combines
just the lanes that are there together, where all have the same address.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from lanewise.analysis.known import Known
from lanewise.analysis.lockstep import polling_loops
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.polling import may_wait
from lanewise.ir.types import I32, integer
from lanewise.passes.cells import State, Use, promote
from lanewise.passes.editing import conjuncts, rewrite, run_all

_Target = tuple[Value, str, object]
"""An address, an update and a type."""


def _combinable(known: Known) -> set[Op]:
    found = [op for op in known.by_opcode[ops.ATOMIC] if op.attribute in ops.REDUCTIONS]
    found = [op for op in found if op.result.type.kind == "int" and op.result.type.bits >= 32]
    used = {x for op in known.kernel.body.walk() for x in op.operands} if found else set()
    return {op for op in found if op.result not in used}


def combine_per_thread(kernel: Kernel, known: Known) -> bool:
    combinable = _combinable(known)

    def visit(region: Region) -> bool:
        for span in _spans(region, combinable):
            for atomics in _targets(span, combinable, known).values():
                _accumulate(region, span, atomics)
                message = "a thread now combines these atomics in a register, and makes one"
                kernel.remark(atomics[0].location, "atomics", message)
                return True
        return run_all(visit(inner) for op in region.ops for inner in op.regions)

    return bool(combinable) and visit(kernel.body)


def _spans(region: Region, combinable: set[Op]) -> Iterator[list[Op]]:
    """The runs of ops that an atomic may be delayed through."""

    def stops(op: Op) -> bool:
        if op.opcode is ops.LOOP:
            return may_wait(op)
        telling = op.opcode.traits & (Trait.ORDERS | Trait.OBSERVABLE | Trait.WAITS_FOR_LANES)
        return bool(telling) and op.opcode is not ops.CHECK and op not in combinable

    def is_end(top: Op) -> bool:
        return top.opcode in (ops.BREAK_IF, ops.YIELD) or any(map(stops, top.walk()))

    return (list(span) for ends, span in groupby(region.ops, key=is_end) if not ends)


def _targets(span: list[Op], combinable: set[Op], known: Known) -> dict[_Target, list[Op]]:
    found: dict[_Target, list[Op]] = defaultdict(list)
    repeated = set()
    for top in span:
        for op in top.walk():
            if op in combinable and op.operands[0] not in known.inside(top):
                found[target := (op.operands[0], op.attribute, op.result.type)].append(op)
                if top.opcode is ops.LOOP or len(found[target]) > 1:
                    repeated.add(target)
    accesses = [
        op for top in span for op in top.walk() if op.opcode.traits & (Trait.READS | Trait.WRITES)
    ]

    def commutes(op: Op, target: _Target) -> bool:
        is_alike = op in combinable and (op.attribute, op.result.type) == target[1:]
        return is_alike or not known.aliasing.may_overlap(op.operands[0], target[0])

    return {
        x: y for x, y in found.items() if x in repeated and all(commutes(op, x) for op in accesses)
    }


def _accumulate(region: Region, span: list[Op], atomics: list[Op]) -> None:
    address, update, type = atomics[0].operands[0], atomics[0].attribute, atomics[0].result.type
    identity = constant(type, ops.identity(update, type))

    def combine(op: Op, builder: Builder, state: State) -> None:
        state[address] = builder.value(ops.REDUCTIONS[update], state[address], op.operands[1])

    builder, state = Builder(location=atomics[0].location), State({address: identity})
    builder.region.ops = span.copy()
    promote(builder.region, {op: Use([address], partial(combine, op)) for op in atomics}, state)
    # With nothing to add, the address may never have been reached, nor checked.
    is_idle = builder.value(ops.EQ, state[address], identity)
    with builder.when(
        TRUE if any(op in span for op in atomics) else builder.value(ops.NOT, is_idle)
    ):
        builder.value(ops.ATOMIC, address, state[address], attribute=update)
    start = region.ops.index(span[0])
    region.ops[start : start + len(span)] = builder.region.ops


def combine_per_warp(kernel: Kernel, known: Known) -> bool:
    combinable = _combinable(known)
    if not combinable or polling_loops(kernel):
        return False
    found = (op for op in _in_many_lanes(kernel.body, known) if op in combinable)
    shared = {op: known.uniformity[op.operands[1]].uniform for op in found if _is_shared(op, known)}
    """Each with whether all lanes add the same."""

    def edit(builder: Builder, op: Op) -> bool:
        if op not in shared:
            return False
        active = builder.value(ops.ACTIVEMASK)
        lanes, total = builder.resize(active, integer(kernel.warp_size)), op.operands[1]
        if op.attribute == "add" and shared[op]:
            count = builder.resize(builder.value(ops.POPCOUNT, lanes), total.type)
            total = builder.value(ops.MUL, total, count)
        else:
            total = builder.value(ops.REDUCE, active, total, attribute=op.attribute)
        above = builder.resize(builder.value(ops.CLZ, lanes), I32)
        leader = builder.value(ops.SUB, constant(I32, kernel.warp_size - 1), above)
        with builder.when(builder.value(ops.EQ, builder.value(ops.LANE_ID), leader)):
            builder.value(ops.ATOMIC, op.operands[0], total, attribute=op.attribute)
        message = "all of a warp's lanes update this one address, so one now does it for all"
        kernel.remark(op.location, "atomics", message)
        return True

    return bool(shared) and rewrite(kernel.body, ops.ATOMIC, edit)


def _is_shared(op: Op, known: Known) -> bool:
    """A GPU's assembler does this by itself where the address is the same in the whole block."""
    spread = known.uniformity[op.operands[0]]
    return spread.uniform and not (known.kernel.for_gpu and spread.same_in_block)


def _in_many_lanes(region: Region, known: Known) -> Iterator[Op]:
    """Leaves out the ops under a test that picks one lane."""
    for op in region.ops:
        yield op
        for inner, truth in zip(op.regions, (True, False), strict=False):
            tests = conjuncts(op.operands[0], truth) if op.opcode is ops.IF else ()
            if not any(holds and _picks_one_lane(test, known) for test, holds in tests):
                yield from _in_many_lanes(inner, known)


def _picks_one_lane(test: Value, known: Known) -> bool:
    spreads = [known.uniformity[side] for side in test.made_by(ops.EQ)]
    return any(not spread.varying and not spread.flat for spread in spreads)

"""Splits a loop that carries too many sums, so that some are stored before the others begin.

    loop(a, b); store(a); store(b)   ->   loop(a); store(a); loop(b); store(b)

Legal: the loop only reads, so it may run twice, and no store reaches what the loop or the code up
to the last store reads. A store passes another only if they go to different arrays.
"""

from __future__ import annotations

from collections import defaultdict

from lanewise.analysis.known import Known
from lanewise.ir import ops, polling, tiles
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.ops import EFFECTS, Trait
from lanewise.passes.editing import rewrite
from lanewise.passes.tiles.editing import is_plain_loop
from lanewise.passes.tiles.pressure import crowded_loops, sums


def split_loops(kernel: Kernel, known: Known, registers: int) -> bool:
    return any(_split(known, *found) for found in crowded_loops(kernel.body, registers))


def separate_sums(kernel: Kernel, known: Known) -> bool:
    """Finishes one product before the next begins, which saves the registers of its factors."""

    def edit(builder: Builder, loop: Op) -> bool:
        if not is_plain_loop(loop) or not _only_reads(loop):
            return False
        lasts = dict(zip(loop.results, loop.regions[0].yielded, strict=True))
        needs = _sums_behind(loop)
        products = [x for x in loop.results if lasts[x].made_by(tiles.DOT) and needs[x] == {x}]
        alone = [x for x in products if sum(x in needed for needed in needs.values()) == 1]
        if len(products) < 2 or not alone:
            return False
        slot, twin = loop.results.index(alone[0]), builder.copy(loop, {})
        loop.results[slot] = Value(alone[0].type, loop)
        builder.define(alone[:1], [twin.results[slot]])
        builder.region.ops.append(loop)
        message = "this loop is split, so that each part holds the factors of fewer products"
        kernel.remark(loop.location, "fission", message)
        return True

    return rewrite(kernel.body, ops.LOOP, edit)


def _split(known: Known, region: Region, loop: Op) -> bool:
    start = region.ops.index(loop)
    needs = _sums_needed(loop, region.ops[start + 1 :])
    stores = [op for op in needs if not op.opcode.pure and op.opcode is not tiles.LOAD]
    if len(stores) < 2:
        return False
    end = region.ops.index(stores[-1]) + 1
    stretch, later = region.ops[start:end], _apart_from_first(stores, needs)
    if not later or not _only_reads(loop) or not all(map(_can_repeat, stretch[1:])):
        return False
    if not _can_postpone(known, stretch, later):
        message = "this loop would need fewer registers if split, but its arrays may overlap"
        known.kernel.remark(loop.location, "fission", message, fixed=False)
        return False
    builder, renamed = Builder(), dict[Value, Value]()
    builder.region.ops += [op for op in stretch if op not in later]
    for op in stretch:
        if op.opcode is not tiles.STORE or op in later:
            builder.copy(op, renamed)
    region.ops[start:end] = builder.region.ops
    message = "this loop is split in two, so that each half keeps fewer sums in registers"
    known.kernel.remark(loop.location, "fission", message)
    return True


def _sums_behind(loop: Op) -> dict[Value, set[Value]]:
    """For each result, the sums that must be carried for it."""
    results = dict(zip(loop.regions[0].arguments[1:], loop.results, strict=True))
    return {
        result: {results.get(x, x) for x in polling.sources(loop, [carried])} & set(sums(loop))
        for carried, result in results.items()
    }


def _sums_needed(loop: Op, following: list[Op]) -> dict[Op, set[Value]]:
    """The same, for each op that depends on any."""
    flows = defaultdict(set, _sums_behind(loop))
    needs = {}
    for op in following:
        if needed := set[Value]().union(*(flows[x] for inner in op.walk() for x in inner.operands)):
            needs[op] = needed
            flows.update(dict.fromkeys(op.results, needed))
    return needs


def _apart_from_first(stores: list[Op], needs: dict[Op, set[Value]]) -> list[Op]:
    """The stores that share no sum with the first one, nor with any that does."""
    taken, apart = set(needs[stores[0]]), stores
    while tied := [op for op in apart if not taken.isdisjoint(needs[op])]:
        taken.update(*(needs[op] for op in tied))
        apart = [op for op in apart if op not in tied]
    return apart


def _only_reads(loop: Op) -> bool:
    return not any(
        op.opcode.traits & EFFECTS for op in loop.walk() if op.opcode is not tiles.ASSUME
    )


def _can_repeat(op: Op) -> bool:
    return op.opcode.pure or op.opcode in (tiles.LOAD, tiles.STORE)


def _can_postpone(known: Known, stretch: list[Op], later: list[Op]) -> bool:
    stores = [op for op in stretch if op.opcode is tiles.STORE]
    reads = (op for top in stretch for op in top.walk() if op.opcode.traits & Trait.READS)
    if any(known.aliasing.may_write(stores, op.operands[0]) for op in reads):
        return False
    return not any(
        known.aliasing.may_write([x for x in stores[position:] if x not in later], op.operands[0])
        for position, op in enumerate(stores)
        if op in later
    )

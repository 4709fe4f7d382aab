"""Joins a thread's accesses to neighbouring elements, where its lanes lie apart.

That is a thread with a row or a record of its own. A loop along the row is unrolled first.

Legal: a run's loads move up to the first, and its stores down to the last. They pass nothing that
could stop the thread, order memory or touch their bytes. Only a race could show another thread.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator

from lanewise.analysis.known import Known
from lanewise.analysis.lines import Form, along
from lanewise.backend.cpu.addresses import is_scattered, layout_of, record_bytes
from lanewise.backend.cpu.opcodes import LOAD_RUN, PREFETCH, RUN_BYTES, STORE_RUN
from lanewise.backend.cpu.runs import elements_of
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import GLOBAL, I64
from lanewise.passes.editing import regions, rewrite, size
from lanewise.passes.unroll import unrolled_by

_MAX_UNROLLED_SIZE = 320
_MAX_SPAN = 400
"""In ops, between the first access of a run and the last."""
_PASSABLE = (ops.LOAD, ops.STORE, ops.IF, ops.YIELD, LOAD_RUN, STORE_RUN, PREFETCH)


def unroll_along_rows(kernel: Kernel, known: Known) -> bool:
    rows = {loop: _along_rows(loop, known) for loop in known.by_opcode[ops.LOOP]}

    def edit(builder: Builder, loop: Op) -> bool:
        if rows[loop]:
            results = unrolled_by(builder, loop, _copies(rows[loop]), known.ranges)
            builder.define(loop.results, results)
        return bool(rows[loop])

    return any(rows.values()) and rewrite(kernel.body, ops.LOOP, edit)


def joinable(known: Known) -> set[Op]:
    """Roughly, the accesses that will be parts of runs."""
    found = {op for region in regions(known.kernel.body) for x in _runs(region, known) for op in x}
    return found.union(*(_along_rows(loop, known) for loop in known.by_opcode[ops.LOOP]))


def join_runs(known: Known, busiest: Container[Op]) -> None:
    """Each run is tested on the order of ops that those before it have left."""
    found = [(region, run) for region in regions(known.kernel.body) for run in _runs(region, known)]
    for region, run in found:
        if run[0] in busiest:
            _join(region, run, known)


def _run_bytes(op: Op, known: Known) -> int:
    """Of a run that is worth making with this op, or zero."""
    if op.opcode not in (ops.LOAD, ops.STORE) or op.operands[0].type is not GLOBAL:
        return 0
    record = record_bytes(*layout_of(known.uniformity, op)) if op.opcode is ops.STORE else 0
    return record or RUN_BYTES * is_scattered(known.uniformity, op)


def _is_passable(op: Op) -> bool:
    return all(x.opcode.pure or x.opcode in _PASSABLE for x in op.walk())


def _place(access: Op, known: Known) -> tuple[Value, Form]:
    root, offset = known.polynomials.address(access.operands[0])
    return root, offset.wrapped(I64)


def _along_rows(loop: Op, known: Known) -> list[Op]:
    """The accesses that would form runs if the loop were unrolled."""
    body = loop.regions[0]
    if known.uniformity.splits_warp(loop) or not all(map(_is_passable, body.ops)):
        return []

    def goes_to_the_next(op: Op) -> bool:
        (root, offset), inside = _place(op, known), known.inside(loop)
        line = root not in inside and along(offset, body.arguments[0], inside)
        return bool(line and abs(line.step.number or 0) == op.moved.type.size)

    found = [op for op in body.ops if _run_bytes(op, known) == RUN_BYTES and goes_to_the_next(op)]
    return found if found and _copies(found) * size(loop) <= _MAX_UNROLLED_SIZE else []


def _copies(accesses: list[Op]) -> int:
    return RUN_BYTES // min(op.moved.type.size for op in accesses)


def _runs(region: Region, known: Known) -> Iterator[list[Op]]:
    """Each in the order of its addresses."""
    families: dict[object, dict[int, Op]] = defaultdict(dict)
    for op in region.ops:
        if not _is_passable(op):
            families.clear()
        elif reach := _run_bytes(op, known):
            (root, offset), step = _place(op, known), op.moved.type.size
            family = families[op.opcode, op.moved.type, root, offset.variable_part]
            family[offset.constant] = op
            for first in range(offset.constant, offset.constant - reach, -step):
                if all(at in family for at in range(first, first + reach, step)):
                    yield [family.pop(at) for at in range(first, first + reach, step)]
                    break


def _join(region: Region, run: list[Op], known: Known) -> None:
    positions = [region.ops.index(op) for op in run]
    span, loads = slice(min(positions), max(positions) + 1), run[0].opcode is ops.LOAD
    if span.stop - span.start > _MAX_SPAN:
        return
    for op, position in zip(run, positions, strict=True):
        passed = (
            region.ops[span.start : position] if loads else region.ops[position + 1 : span.stop]
        )
        if any(_collide(op, inner, known) for top in passed for inner in top.walk()):
            return
    first, others = region.ops[span.start], [op for op in region.ops[span] if op not in run]
    builder, back = Builder(location=first.location), -run.index(first) * first.moved.type.size
    address = builder.value(ops.OFFSET, first.operands[0], constant(I64, back))
    if loads:
        joined = builder.append(LOAD_RUN, [address], [])
        for op in run:
            op.result.op = joined
            joined.results.append(op.result)
        region.ops[span] = builder.region.ops + others
    else:
        builder.append(STORE_RUN, [address, *(op.moved for op in run)], [])
        region.ops[span] = others + builder.region.ops


def _collide(access: Op, other: Op, known: Known) -> bool:
    """Whether their order may matter."""
    traits = Trait.WRITES if access.opcode is ops.LOAD else Trait.READS | Trait.WRITES
    if not other.opcode.traits & traits:
        return False
    (root, offset), (other_root, other_offset) = _place(access, known), _place(other, known)
    gap = (other_offset - offset).wrapped(I64).number if root is other_root else None
    if gap is None:
        return known.aliasing.may_overlap(root, other_root)
    reach = len(elements_of(other)) * other.moved.type.size
    return -reach < gap < access.moved.type.size

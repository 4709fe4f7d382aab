"""Bounds a loop's count by the size of a local array that it walks, so that it can be unrolled.

Legal: a later pass would reach outside the array. With bounds checks, the first such pass is kept,
and faults. Without them a store there has no defined result, so the passes go. A stray load may be
harmless, so those passes stay, in a loop of their own.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from lanewise.analysis.known import Known
from lanewise.analysis.polynomials import Line
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import I64, LOCAL
from lanewise.passes.editing import cap_count, is_plain, rewrite_loops, run_of_passes
from lanewise.passes.unroll import MAX_BREAKS


def bound_by_arrays(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body, count = loop.regions[0], loop.operands[0]
        walks = list(_walks(loop, known)) if count.number in (None, ops.FOREVER) else []
        must_fault = [(n, op) for n, op in walks if kernel.checked or op.opcode is ops.STORE]
        if not (must_fault or (walks and is_plain(loop))):
            return False
        passes, access = min(must_fault or walks, key=lambda walk: walk[0])
        limit = constant(I64, passes + (kernel.checked or bool(body.breaks)))
        if limit.number > MAX_BREAKS + 1 or known.most_passes(loop) <= limit.number:
            return False
        if must_fault:
            cap_count(builder, loop, limit)
            builder.region.ops.append(loop)
        else:
            within = builder.value(ops.MIN, count, limit)
            carried = run_of_passes(builder, loop, within, loop.operands[1:], lambda k: k)
            beyond = builder.value(ops.SUB, builder.value(ops.MAX, count, limit), limit)
            shifted = partial(builder.value, ops.ADD, limit)
            builder.define(loop.results, run_of_passes(builder, loop, beyond, carried, shifted))
        message = f"this loop walks a local array, so it has at most {passes} passes"
        kernel.remark(access.location, "array-bound", message)
        return True

    has_arrays = any(op.result.type is LOCAL for op in known.by_opcode[ops.ALLOC])
    return has_arrays and rewrite_loops(kernel.body, edit)


def _walks(loop: Op, known: Known) -> Iterator[tuple[int, Op]]:
    """The accesses that each pass makes, with how many passes stay within the array."""
    for op in loop.regions[0].ops:
        if op.opcode in (ops.LOAD, ops.STORE) and op.operands[0].type is LOCAL:
            root, offset = op.operands[0], 0
            while (parts := root.made_by(ops.OFFSET)) and parts[1].number is not None:
                root, offset = parts[0], offset + parts[1].number
            line = _line(parts[1], loop, known) if parts else None
            array = parts[0].op if line else None
            if line and array and array.opcode is ops.ALLOC:
                start, step = line.start.number, line.step.number
                if start is not None and step and 0 <= start + offset < array.attribute.size:
                    room = array.attribute.size - 1 - start - offset if step > 0 else start + offset
                    yield room // abs(step) + 1, op


def _line(offset: Value, loop: Op, known: Known) -> Line | None:
    """An index that starts in the array leaves it long before it wraps, so casts do not matter."""
    terms, rest = known.sums[offset]
    if len(terms) == 1 and not rest:
        ((index, scale),) = terms.items()
        narrow = index.made_by(ops.SEXT) or index.made_by(ops.ZEXT)
        if narrow and narrow[0].type.bits == 32 and (line := known.line(narrow[0], loop)):
            return Line(line.start.scaled(scale), line.step.scaled(scale))
    return known.line(offset, loop)

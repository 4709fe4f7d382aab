"""Bounds a loop's count by the size of a local array that it walks, so that it can be unrolled.

Legal: a later pass would reach outside the array. With bounds checks, the first such pass is kept,
and faults. Without them a store there has no defined result, so the passes go. A stray load may be
harmless, so those passes stay, in a loop of their own.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from lanewise.analysis.known import Known
from lanewise.analysis.linear import Linear
from lanewise.analysis.lines import Line, built
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.types import I64, LOCAL
from lanewise.passes.editing import (
    arm_with_copy,
    cap_count,
    copy_pass,
    is_plain,
    rewrite_loops,
    run_of_passes,
    size,
)
from lanewise.passes.registers import MAX_CHOICES
from lanewise.passes.unroll import MAX_BREAKS

MAX_SIZE = 200
"""In ops, of a loop that is copied for each place."""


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

    return _has_arrays(known) and rewrite_loops(kernel.body, edit)


def walk_whole_arrays(kernel: Kernel, known: Known) -> bool:
    """For a walk that starts anywhere: a pass for each place, of which only the walk's do anything.

    Each index is then a constant once the loop is unrolled. A walk that would leave the array keeps
    the loop as it was.
    """

    def edit(builder: Builder, loop: Op) -> bool:
        for op, array, line in (
            _lines(loop, known) if is_plain(loop) and size(loop) <= MAX_SIZE else ()
        ):
            width, step = op.moved.type.size, line.step.constant
            places = array.size // width
            whole = not any(n % width for n in line.start.terms.values())
            if (
                line.start.number is not None
                or abs(step) != width
                or not whole
                or places > MAX_CHOICES
            ):
                continue
            if not known.may_regroup(loop, [loop.operands[0], *line.start.variables]):
                continue
            start = line.start // width
            start = start if step > 0 else places - 1 - start
            builder.define(
                loop.results, _over_places(builder, loop, built(builder, start, I64), places)
            )
            message = f"this loop walks a local array, so it has at most {places} passes"
            kernel.remark(op.location, "array-bound", message)
            return True
        return False

    return _has_arrays(known) and rewrite_loops(kernel.body, edit)


def _over_places(builder: Builder, loop: Op, first: Value, places: int) -> list[Value]:
    (count, *initial), end = loop.operands, constant(I64, places)
    with builder.inside(Region()) as walking:
        carried = initial
        for place in range(places):
            number = builder.value(ops.SUB, constant(I64, place), first)
            with builder.inside(Region()) as work:
                renamed = dict(zip(loop.regions[0].arguments, [number, *carried], strict=True))
                builder.effect(ops.YIELD, *copy_pass(builder, loop, renamed))
            is_on = builder.value(ops.ULT, number, builder.value(ops.MAX, count, constant(I64, 0)))
            carried = builder.branch(is_on, work, builder.yielding(*carried))
        builder.effect(ops.YIELD, *carried)
    plain, twin = arm_with_copy(builder, loop)
    twin.attribute = ops.RARE
    starts_inside = builder.value(ops.ULT, first, end)
    overruns = builder.value(ops.LT, builder.value(ops.SUB, end, first), count)
    return builder.branch(
        builder.value(ops.AND, starts_inside, builder.value(ops.NOT, overruns)), walking, plain
    )


def _has_arrays(known: Known) -> bool:
    return any(op.result.type is LOCAL for op in known.by_opcode[ops.ALLOC])


def _walks(loop: Op, known: Known) -> Iterator[tuple[int, Op]]:
    """The accesses that each pass makes, with how many passes stay within the array."""
    for op, array, line in _lines(loop, known):
        start, step = line.start.number, line.step.constant
        if start is not None and 0 <= start < array.size:
            yield (array.size - 1 - start if step > 0 else start) // abs(step) + 1, op


def _lines(loop: Op, known: Known) -> Iterator[tuple[Op, Any, Line]]:
    """The accesses that each pass makes at a constant step through a local allocation."""
    for op in loop.regions[0].ops:
        if op.opcode in (ops.LOAD, ops.STORE) and op.operands[0].type is LOCAL:
            root, offset = known.address(op.operands[0])
            line = _line(offset, loop, known)
            if line and line.step.number and root.op and root.op.opcode is ops.ALLOC:
                yield op, root.op.attribute, line


def _line(offset: Linear, loop: Op, known: Known) -> Line | None:
    """An index that starts in the array leaves it long before it wraps, so casts do not matter."""
    if len(offset.terms) == 1:
        ((index, scale),) = offset.terms.items()
        narrow = index.made_by(ops.SEXT) or index.made_by(ops.ZEXT)
        if narrow and narrow[0].type.bits == 32 and (line := known.line(narrow[0], loop)):
            return Line(line.start * scale + offset.constant, line.step * scale)
    return known.line_of_sum(offset, loop)

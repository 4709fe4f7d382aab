"""Assignment to all the elements of a view, as loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from lanewise.errors import CompileError
from lanewise.frontend.python import arrays
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.terms import Array, Term, describe, number
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import FALSE, Value


def assign(emit: Emitter, target: Array, source: Term) -> None:
    if isinstance(source, tuple) and target.ndim == 1:
        arrays.require_length(emit, target, i64(len(source)))
        for position, item in enumerate(source):
            assign(emit, arrays.view(emit, target, number(position)), item)
    elif isinstance(source, tuple) and target.ndim:
        _each_row(emit, target, lambda at: assign(emit, arrays.row(emit, target, at), source))
    else:
        compute(emit, target, [source], lambda item: item)


def compute(
    emit: Emitter, target: Array, sources: Sequence[Term], combine: Callable[..., Term]
) -> None:
    """Stores a function of the sources, which broadcast as in NumPy, to each element."""
    arrays.require_writable(target)
    for source in sources:
        if isinstance(source, Array) and source.ndim > target.ndim:
            raise CompileError(
                f"cannot assign {describe(source)} to {target.ndim} axes", "Index the right side."
            )
        if isinstance(source, Array):
            _refuse_tangles(emit, source, target)
    _compute(emit, target, sources, combine)


def _compute(
    emit: Emitter, target: Array, sources: Sequence[Term], combine: Callable[..., Term]
) -> None:
    if not target.ndim:
        items = (arrays.read(emit, each) if isinstance(each, Array) else each for each in sources)
        arrays.store(emit, target, combine(*items))
        return
    aligned = {
        position: _stretched(emit, source, target.shape[0])
        for position, source in enumerate(sources)
        if isinstance(source, Array) and source.ndim == target.ndim
    }
    backward = FALSE
    for source in aligned.values():
        backward = emit.value(ops.OR, backward, _trails(emit, source, target))
    last = emit.value(ops.SUB, target.shape[0], i64(1))

    def compute_row(count: Value) -> None:
        at = emit.select(backward, emit.value(ops.SUB, last, count), count)
        rows = [
            arrays.row(emit, aligned[position], at) if position in aligned else source
            for position, source in enumerate(sources)
        ]
        _compute(emit, arrays.row(emit, target, at), rows, combine)

    _each_row(emit, target, compute_row)


def _each_row(emit: Emitter, array: Array, visit: Callable[[Value], None]) -> None:
    with emit.inside(loop_region([])) as body:
        visit(body.arguments[0])
        emit.effect(ops.YIELD)
    emit.loop(array.shape[0], [], body)


def _stretched(emit: Emitter, source: Array, length: Value) -> Array:
    """Repeats the first axis if it has one item."""
    if source.shape[0] is length:
        return source
    repeats = emit.value(ops.EQ, source.shape[0], i64(1))
    shape = emit.select(repeats, length, source.shape[0]), *source.shape[1:]
    strides = emit.select(repeats, i64(0), source.strides[0]), *source.strides[1:]
    source = replace(source, shape=shape, strides=strides)
    arrays.require_length(emit, source, length)
    return source


def _lead(emit: Emitter, source: Array, target: Array) -> Value | None:
    """How many bytes the target starts past the source, if both are views of one array."""
    (base, offsets), (target_base, target_offsets) = map(_origin, (source, target))
    if base is not target_base:
        return None
    lead = i64(0)
    for opcode, steps in ((ops.ADD, target_offsets), (ops.SUB, offsets)):
        for step in steps:
            lead = emit.value(opcode, lead, step)
    return lead


def _trails(emit: Emitter, source: Array, target: Array) -> Value:
    """Whether a forward copy could overwrite what it has yet to read, as in `a[1:] = a[:-1]`."""
    lead = _lead(emit, source, target)
    if lead is None or source.pointer is target.pointer:
        return FALSE
    return emit.value(ops.EQ, emit.is_negative(lead), emit.is_negative(target.strides[0]))


def _refuse_tangles(emit: Emitter, source: Array, target: Array) -> None:
    """With no temporary copy, views may overlap only as a shift that a walk can stay ahead of."""
    lead = _lead(emit, source, target)
    if lead is None or source is target or not target.ndim:
        return
    (start, end), (target_start, target_end) = _span(emit, source), _span(emit, target)
    overlaps = [
        emit.value(ops.LT, start, emit.value(ops.ADD, lead, target_end)),
        emit.value(ops.LT, emit.value(ops.ADD, lead, target_start), end),
        *(emit.value(ops.LT, i64(0), extent) for extent in target.shape),
    ]
    is_shift = [FALSE]
    if source.ndim == target.ndim:
        pairs = zip(source.shape + source.strides, target.shape + target.strides, strict=True)
        is_shift = [emit.value(ops.EQ, *pair) for pair in pairs]
        for axis, stride in enumerate(target.strides[:-1], 1):
            row = replace(target, shape=target.shape[axis:], strides=target.strides[axis:])
            low, high = _span(emit, row)
            step = emit.value(ops.MAX, stride, emit.value(ops.SUB, i64(0), stride))
            interleaves = emit.value(ops.LT, step, emit.value(ops.SUB, high, low))
            in_order = emit.value(ops.NOT, interleaves)
            is_shift.append(emit.value(ops.OR, in_order, emit.value(ops.EQ, lead, i64(0))))
    both = partial(emit.value, ops.AND)
    emit.trap_if(
        reduce(both, overlaps, emit.value(ops.NOT, reduce(both, is_shift))),
        "the two sides of this assignment overlap, so copy one to a local array first",
    )


def _span(emit: Emitter, array: Array) -> tuple[Value, Value]:
    """Where its bytes start and end, from its first element."""
    start, end = i64(0), i64(array.dtype.itemsize)
    for extent, stride in zip(array.shape, array.strides, strict=True):
        reach = emit.value(ops.MUL, emit.value(ops.SUB, extent, i64(1)), stride)
        start = emit.value(ops.ADD, start, emit.value(ops.MIN, reach, i64(0)))
        end = emit.value(ops.ADD, end, emit.value(ops.MAX, reach, i64(0)))
    return start, end


def _origin(array: Array) -> tuple[Value, list[Value]]:
    pointer, offsets = array.pointer, []
    while step := pointer.made_by(ops.OFFSET):
        pointer = step[0]
        offsets.append(step[1])
    return pointer, offsets

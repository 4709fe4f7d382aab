"""Indexing, slicing, loading and storing. No element is reached without a check of each index."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.promotion import BOOLEAN, stored_type
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Compound,
    Scalar,
    Static,
    Term,
    describe,
    integer,
    scalar,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value
from lanewise.ir.types import I8, I64

_WHOLE_AXIS = Compound("slice", (NONE, NONE, NONE))
_ELLIPSIS = Static(...)
_SLICED = "a slice of "


def count_steps(emit: Emitter, start: Value, stop: Value, step: Value) -> Value:
    """The length of a `range`, or a number below one if it is empty."""

    def upward(low: Value, high: Value, stride: Value) -> Value:
        if stride.number == 1:
            return emit.value(ops.SUB, high, low)
        span = emit.value(ops.SUB, emit.value(ops.SUB, high, i64(1)), low)
        return emit.value(ops.ADD, emit.value(ops.FLOORDIV, span, stride), i64(1))

    if emit.raises:
        emit.trap_if(emit.is_zero(step), "ValueError: the step must not be zero")
    if step.number is not None and step.number > 0:
        return upward(start, stop, step)
    falling = upward(stop, start, emit.value(ops.SUB, i64(0), step))
    count = emit.select(emit.is_negative(step), falling, i64(0))
    if step.number is not None:
        return count
    return emit.select(emit.value(ops.LT, i64(0), step), upward(start, stop, step), count)


def _from_end(emit: Emitter, index: Scalar, extent: Value) -> Value:
    position = emit.wide(index)
    if index.dtype.kind != "i" or (index.number is not None and index.number >= 0):
        return position
    return emit.select(emit.is_negative(position), emit.value(ops.ADD, position, extent), position)


def checked(emit: Emitter, index: Term, extent: Value, axis: str) -> Value:
    position = _from_end(emit, integer(index, "an index"), extent)
    emit.effect(ops.CHECK, position, extent, attribute=axis)
    return position


def _clamped(emit: Emitter, bounds: Sequence[Term], extent: Value) -> tuple[Value, Value, Value]:
    """A slice's first position, length and step."""
    step = i64(1)
    if bounds[2] != NONE:
        # The lowest integer cannot be negated.
        step = emit.wide(integer(bounds[2], "a slice's step"))
        step = emit.value(ops.MAX, step, i64(-I64.highest))
    if step.number == 0:
        raise CompileError("a slice's step is zero", "Use a positive or a negative step.")
    falls = emit.is_negative(step)
    lowest = emit.select(falls, i64(-1), i64(0))
    highest = extent if lowest.number == 0 else emit.value(ops.ADD, extent, lowest)

    def bound(given: Term, rising: Value, falling: Value) -> Value:
        if given == NONE:
            return emit.select(falls, falling, rising)
        position = _from_end(emit, integer(given, "a slice's bound"), extent)
        return emit.value(ops.MIN, emit.value(ops.MAX, position, lowest), highest)

    start, stop = bound(bounds[0], lowest, highest), bound(bounds[1], highest, lowest)
    return start, emit.value(ops.MAX, count_steps(emit, start, stop, step), i64(0)), step


def _one_for_each_axis(array: Array, index: Term) -> list[Term]:
    indices = list(index) if isinstance(index, tuple) else [index]
    given = sum(item not in (NONE, _ELLIPSIS) for item in indices)
    if given > array.ndim:
        raise CompileError(
            f"{given} indices are too many for {describe(array)}", "Give one index for each axis."
        )
    at = indices.index(_ELLIPSIS) if _ELLIPSIS in indices else len(indices)
    return [*indices[:at], *[_WHOLE_AXIS] * (array.ndim - given), *indices[at + 1 :]]


def _sliced(name: str) -> str:
    return name if _SLICED in name else name.replace("`", f"{_SLICED}`", 1)


def view(emit: Emitter, array: Array, index: Term) -> Array:
    """What an index selects. One element is an array with no axes."""
    axes = zip(array.shape, array.strides, array.axes, strict=True)
    offsets, kept = [], []
    for item in _one_for_each_axis(array, index):
        if item == NONE:
            kept.append((i64(1), i64(0), frozenset(["a new axis"])))
            continue
        if item == _ELLIPSIS:
            raise CompileError("an index has more than one `...`", "Keep one of them.")
        extent, stride, names = next(axes)
        if item == _WHOLE_AXIS:
            kept.append((extent, stride, names))
        elif isinstance(item, Compound) and item.tag == "slice":
            start, length, step = _clamped(emit, item.parts, extent)
            offsets.append(emit.value(ops.MUL, start, stride))
            stride = stride if step.number == 1 else emit.value(ops.MUL, step, stride)
            kept.append((length, stride, frozenset(map(_sliced, names))))
        else:
            position = checked(emit, item, extent, " or ".join(sorted(names)))
            offsets.append(emit.value(ops.MUL, position, stride))
    pointer = array.pointer
    if offsets:
        pointer = emit.value(ops.OFFSET, pointer, reduce(partial(emit.value, ops.ADD), offsets))
    shape, strides, labels = zip(*kept, strict=True) if kept else ((), (), ())
    return Array(pointer, array.dtype, shape, strides, labels, array.writable)


def row(emit: Emitter, array: Array, position: Value) -> Array:
    """Drops the first axis, at a position that is known to be in bounds."""
    offset = emit.value(ops.MUL, position, array.strides[0])
    pointer = emit.value(ops.OFFSET, array.pointer, offset)
    rest = array.shape[1:], array.strides[1:], array.axes[1:]
    return Array(pointer, array.dtype, *rest, array.writable)


def read(emit: Emitter, array: Array) -> Term:
    """Loads a single element. Anything larger stays a view."""
    if array.ndim:
        return array
    value = emit.value(ops.LOAD, array.pointer, type=stored_type(array.dtype))
    if array.dtype == BOOLEAN:
        value = emit.negation(emit.is_zero(value))
    return Scalar(value, array.dtype)


def require_writable(array: Array) -> None:
    if not array.writable:
        raise CompileError(
            "cannot write to a constant array",
            "A global array is frozen when the kernel is compiled. Pass it as an argument.",
        )


def store(emit: Emitter, element: Array, source: Term) -> None:
    value = emit.cast(scalar(source, "an array's element"), element.dtype)
    if element.dtype == BOOLEAN:
        value = emit.value(ops.ZEXT, value, type=I8)
    emit.effect(ops.STORE, element.pointer, value)


def require_length(emit: Emitter, array: Array, length: Value) -> None:
    differs = emit.negation(emit.value(ops.EQ, array.shape[0], length))
    emit.trap_if(differs, "ValueError: the two sides of the assignment differ in length")


def size(emit: Emitter, array: Array) -> Value:
    return reduce(partial(emit.value, ops.MUL), array.shape) if array.ndim else i64(1)


def unraveled(emit: Emitter, array: Array, position: Value) -> Array:
    """The element at a position in row-major order, which is known to be in bounds."""
    positions = [position] if array.ndim else []
    for extent in reversed(array.shape[1:]):
        positions[:1] = [emit.value(split, positions[0], extent) for split in (ops.UDIV, ops.UREM)]
    return reduce(partial(row, emit), positions, array)

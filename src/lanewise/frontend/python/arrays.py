"""Indexing, slicing, loading and storing. No element is reached without a check of each index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.promotion import BOOLEAN, FLOAT16, UINT8, DType, part_of, stored_type
from lanewise.frontend.python.signatures import SUPPORTED, is_supported
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Compound,
    Scalar,
    Static,
    Term,
    dense,
    describe,
    integer,
    parts_of,
    scalar,
)
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import F32, I8, I64
from lanewise.ir.types import integer as integer_type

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


def _packed(dtype: DType) -> DType:
    """An equal type, whose elements may be misaligned, and so are moved byte by byte."""
    return np.dtype(dtype, metadata={"packed": True}) if dtype.itemsize > 1 else dtype


def _is_packed(dtype: DType) -> bool:
    return "packed" in (dtype.metadata or ())


def _load(emit: Emitter, element: Array) -> Value:
    type = stored_type(element.dtype)
    if not _is_packed(element.dtype):
        return emit.value(ops.LOAD, element.pointer, type=type)
    bits = Expr(emit, constant(integer_type(type.bits), 0))
    for n in range(type.size):
        byte = emit.value(ops.LOAD, _inside(emit, element, n, UINT8).pointer, type=I8)
        bits |= Expr(emit, byte).convert(ops.ZEXT, bits.type) << 8 * n
    return (bits.as_float() if type.kind == "float" else bits).value


def _store(emit: Emitter, element: Array, value: Value) -> None:
    if not _is_packed(element.dtype):
        emit.effect(ops.STORE, element.pointer, value)
        return
    bits = Expr(emit, value).bits() if value.type.kind == "float" else Expr(emit, value)
    for n in range(value.type.size):
        byte = (bits >> 8 * n).convert(ops.TRUNC, I8).value
        emit.effect(ops.STORE, _inside(emit, element, n, UINT8).pointer, byte)


def _inside(emit: Emitter, array: Array, offset: int, dtype: DType) -> Array:
    pointer = emit.value(ops.OFFSET, array.pointer, i64(offset)) if offset else array.pointer
    return replace(array, pointer=pointer, dtype=dtype)


def part(emit: Emitter, array: Array, position: int) -> Array:
    """The real or the imaginary parts of complex elements."""
    dtype = _packed(part_of(array.dtype)) if _is_packed(array.dtype) else part_of(array.dtype)
    return _inside(emit, array, position * dtype.itemsize, dtype)


def field(emit: Emitter, records: Array, name: str) -> Array:
    """A field that is itself an array adds its axes."""
    fields: Any = records.dtype.fields or {}
    if name not in fields:
        remedy = f"Its fields are: {', '.join(fields)}." if fields else "Index it with integers."
        raise CompileError(f"{describe(records)} has no field `{name}`", remedy)
    dtype, offset = fields[name][:2]
    if not is_supported(dtype.base):
        raise CompileError(f"the field `{name}` has the unsupported type {dtype.base}", SUPPORTED)
    is_packed = (
        _is_packed(records.dtype) or math.gcd(offset, records.dtype.itemsize) % dtype.alignment
    )
    outer = _inside(emit, records, offset, _packed(dtype.base) if is_packed else dtype.base)
    inner = dense(outer.pointer, dtype.base, dtype.shape, name)
    shape, strides = outer.shape + inner.shape, outer.strides + inner.strides
    return replace(outer, shape=shape, strides=strides, axes=outer.axes + inner.axes)


def read(emit: Emitter, array: Array) -> Term:
    """Loads a single number. Anything larger stays a view, as does a record."""
    if array.ndim or array.dtype.names is not None:
        return array
    if array.dtype.kind == "c":
        return Compound("complex", tuple(read(emit, part(emit, array, n)) for n in (0, 1)))
    return from_stored(emit, _load(emit, array), np.dtype(array.dtype.str))


def from_stored(emit: Emitter, value: Value, dtype: DType) -> Scalar:
    if dtype == BOOLEAN:
        value = emit.negation(emit.is_zero(value))
    elif dtype == FLOAT16:
        value = emit.value(ops.FROM_HALF, value, type=F32)
    return Scalar(value, dtype)


def to_stored(emit: Emitter, number: Scalar, dtype: DType) -> Value:
    if dtype == FLOAT16:
        return emit.half_bits(number)
    value = emit.cast(number, dtype)
    return emit.value(ops.ZEXT, value, type=I8) if dtype == BOOLEAN else value


def require_writable(array: Array) -> None:
    if not array.writable:
        raise CompileError(
            "cannot write to a constant array",
            "A global array is frozen when the kernel is compiled. Pass it as an argument.",
        )


def store(emit: Emitter, element: Array, source: Term) -> None:
    if element.dtype.names is not None:
        _copy_record(emit, element, source)
    elif element.dtype.kind == "c":
        for position, number in enumerate(parts_of(source)):
            store(emit, part(emit, element, position), number)
    else:
        value = to_stored(emit, scalar(source, "an array's element"), element.dtype)
        _store(emit, element, value)


def _copy_record(emit: Emitter, target: Array, source: Term) -> None:
    if not isinstance(source, Array) or source.dtype != target.dtype:
        problem = f"cannot assign {describe(source)} to a record"
        raise CompileError(problem, "Assign a record of the same type, or each field.")
    word = integer_type(
        8
        * (
            1
            if _is_packed(source.dtype) or _is_packed(target.dtype)
            else min(target.dtype.alignment, 8)
        )
    )
    with emit.inside(loop_region([])) as body:
        offset = emit.value(ops.MUL, body.arguments[0], i64(word.size))
        there, here = (emit.value(ops.OFFSET, x.pointer, offset) for x in (source, target))
        emit.effect(ops.STORE, here, emit.value(ops.LOAD, there, type=word))
        emit.effect(ops.YIELD)
    emit.loop(i64(target.dtype.itemsize // word.size), [], body)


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

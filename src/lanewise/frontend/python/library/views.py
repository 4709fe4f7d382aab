"""Methods that see the same bytes with another shape or type. None of them copies."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python import arrays, elementwise
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.intrinsics import intrinsic
from lanewise.frontend.python.promotion import DType, stored_type
from lanewise.frontend.python.terms import (
    Array,
    Term,
    axis_names,
    describe,
    element_type,
    integer,
    known_integer,
    number,
    scalar,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Value


def _has_gaps(emit: Emitter, extent: Value, stride: Value, dense_stride: Value) -> Value:
    differs = emit.negation(emit.value(ops.EQ, stride, dense_stride))
    return emit.select(differs, emit.value(ops.LT, i64(1), extent), FALSE)


def _reinterpreted(emit: Emitter, array: Array, dtype: DType) -> Array:
    old, new = array.dtype.itemsize, dtype.itemsize
    if old == new:
        return replace(array, dtype=dtype)
    if not array.ndim:
        raise CompileError(
            f"cannot view {describe(array)} as {dtype}", f"Use a type of {old} bytes."
        )
    has_gaps = _has_gaps(emit, array.shape[-1], array.strides[-1], i64(old))
    emit.trap_if(has_gaps, "ValueError: `view` needs the last axis to be contiguous")
    extent = emit.value(ops.FLOORDIV, emit.value(ops.MUL, array.shape[-1], i64(old)), i64(new))
    shape, strides = (*array.shape[:-1], extent), (*array.strides[:-1], i64(new))
    return replace(array, dtype=dtype, shape=shape, strides=strides)


@intrinsic("view")
def _view(emit: Emitter, self: Term, dtype: Term) -> Term:
    target = element_type(dtype)
    if isinstance(self, Array):
        return _reinterpreted(emit, self, target)
    self = scalar(self, "what is viewed")
    if target.itemsize != self.dtype.itemsize or target.kind in "cV":
        raise CompileError(
            f"cannot view {self.dtype} as {target}", "Cast it to a type of the same size first."
        )
    bits, wanted = arrays.to_stored(emit, self, self.dtype), stored_type(target)
    if bits.type is not wanted:
        bits = emit.value(ops.BITCAST, bits, type=wanted)
    return arrays.from_stored(emit, bits, target)


@intrinsic("fill")
def _fill(emit: Emitter, self: Array, value: Term) -> None:
    elementwise.assign(emit, self, value)


def _items(given: tuple[Term, ...]) -> tuple[Term, ...]:
    """Shapes and axes come as one tuple, or as several arguments."""
    return given[0] if len(given) == 1 and isinstance(given[0], tuple) else given


@intrinsic("transpose", np.transpose)
def transposed(emit: Emitter, self: Array, *axes: Term) -> Term:
    every = list(range(self.ndim))
    order = [known_integer(axis, "an axis") for axis in _items(axes)] or every[::-1]
    if sorted(axis + self.ndim * (axis < 0) for axis in order) != every:
        raise CompileError(
            f"{tuple(order)} is not an order of the axes of {describe(self)}",
            "Name each axis once.",
        )
    return replace(
        self,
        shape=tuple(self.shape[axis] for axis in order),
        strides=tuple(self.strides[axis] for axis in order),
        axes=tuple(self.axes[axis] for axis in order),
    )


def _dense_strides(emit: Emitter, dtype: DType, shape: tuple[Value, ...]) -> tuple[Value, ...]:
    times = partial(emit.value, ops.MUL)
    return tuple(reduce(times, shape[n + 1 :], i64(dtype.itemsize)) for n in range(len(shape)))


def _resolved(emit: Emitter, shape: list[Value], size: Value) -> tuple[Value, ...]:
    """Works out an extent of -1, and faults unless the shape holds exactly `size` elements."""
    divided = partial(emit.value, ops.FLOORDIV)
    is_open = [emit.value(ops.EQ, extent, i64(-1)) for extent in shape]
    pairs = list(zip(is_open, shape, strict=True))
    rest = reduce(
        divided, (emit.select(unknown, i64(1), extent) for unknown, extent in pairs), size
    )
    shape = [emit.select(unknown, rest, extent) for unknown, extent in pairs]
    product = reduce(partial(emit.value, ops.MUL), shape, i64(1))
    least = reduce(partial(emit.value, ops.MIN), shape, i64(1))
    # A product that wrapped around could equal the size. A quotient cannot.
    is_exact = emit.value(ops.EQ, reduce(divided, shape, size), least)
    fits = emit.value(ops.AND, emit.value(ops.EQ, product, size), is_exact)
    fits = emit.select(emit.is_zero(size), emit.is_zero(least), fits)
    fits = emit.select(emit.is_negative(least), FALSE, fits)
    emit.trap_if(emit.negation(fits), "ValueError: `reshape` must keep the number of elements")
    return tuple(shape)


@intrinsic("reshape", np.reshape)
def _reshape(emit: Emitter, self: Array, *shape: Term) -> Term:
    wanted = [emit.wide(integer(extent, "an extent")) for extent in _items(shape)]
    if sum(extent.number == -1 for extent in wanted) > 1:
        raise CompileError("a shape has more than one -1", "Give all extents but one.")
    dense = _dense_strides(emit, self.dtype, self.shape)
    for axis in zip(self.shape, self.strides, dense, strict=True):
        problem = "ValueError: `reshape` and `ravel` need a C-contiguous array"
        emit.trap_if(_has_gaps(emit, *axis), problem)
    extents = _resolved(emit, wanted, arrays.size(emit, self))
    name = emit.calls[-1].receiver or "reshape"
    strides = _dense_strides(emit, self.dtype, extents)
    return replace(self, shape=extents, strides=strides, axes=axis_names(name, len(extents)))


@intrinsic("ravel", np.ravel)
def _ravel(emit: Emitter, self: Array) -> Term:
    return self if self.ndim == 1 else _reshape(emit, self, number(-1))

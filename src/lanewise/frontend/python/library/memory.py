"""Shared, local and constant arrays, atomics, and accesses with cache hints."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from lanewise.errors import CompileError
from lanewise.frontend.python import arrays, elementwise, operators
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.intrinsics import Namespace, intrinsic
from lanewise.frontend.python.promotion import INT64, DType
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Scalar,
    Term,
    dense,
    describe,
    element_type,
    known_integer,
    number,
)
from lanewise.ir import ops
from lanewise.ir.types import LOCAL, SHARED, Type

for _name in ("shared", "local", "const", "atomic"):
    Namespace(f"cuda.{_name}")

_LARGEST_ALLOCATION = 2**31 - 1


def _extents(shape: Term) -> tuple[int, ...]:
    items = shape if isinstance(shape, tuple) else (shape,)
    extents = tuple(known_integer(item, "an array's shape") for item in items)
    if any(extent < 0 for extent in extents):
        raise CompileError(f"the shape {extents} is negative", "Give sizes of zero or more.")
    return extents


def _receiver(emit: Emitter, space: Type) -> str:
    names = (site.receiver for site in reversed(emit.calls) if site.receiver)
    return next(names, f"{space.name} array")


def _allocated(
    emit: Emitter, owner: Hashable, space: Type, shape: tuple[int, ...], dtype: DType
) -> Array:
    name, size = _receiver(emit, space), math.prod(shape) * dtype.itemsize
    if max(size, *shape, 0) > _LARGEST_ALLOCATION:
        raise CompileError(
            f"the shape {shape} is too large for {space.name} memory",
            "Make it smaller, or pass an array as an argument.",
        )
    return dense(emit.allocate((owner, shape, dtype), space, name, size), dtype, shape, name)


@intrinsic("cuda.shared.array")
def _shared_array(emit: Emitter, shape: Term, dtype: Term, alignment: Term = NONE) -> Term:
    extents, element = _extents(shape), element_type(dtype)
    if extents != (0,):
        return _allocated(emit, emit.calls[-1], SHARED, extents, element)
    name = _receiver(emit, SHARED)
    pointer = emit.allocate("dynamic shared memory", SHARED, name, None)
    extent = emit.value(ops.FLOORDIV, emit.value(ops.DYNAMIC_SHARED_SIZE), i64(element.itemsize))
    return replace(dense(pointer, element, extents, name), shape=(extent,))


@intrinsic("cuda.local.array")
def _local_array(emit: Emitter, shape: Term, dtype: Term, alignment: Term = NONE) -> Term:
    return _allocated(emit, emit.calls, LOCAL, _extents(shape), element_type(dtype))


@intrinsic("cuda.const.array_like")
def _constant_array(emit: Emitter, ndarray: Array) -> Term:
    if ndarray.writable:
        raise CompileError(
            "`cuda.const.array_like` needs an array that is known at compile time",
            "Pass a NumPy array that is a global or a closure variable.",
        )
    return ndarray


# For each atomic, the IR's update for each kind of element that it takes.
_UPDATES = {
    "add": {"i": "add", "u": "add", "f": "fadd"},
    "sub": {"i": "add", "u": "add", "f": "fadd"},
    "and_": dict.fromkeys("iu", "and"),
    "or_": dict.fromkeys("iu", "or"),
    "xor": dict.fromkeys("iu", "xor"),
    "inc": {"u": "inc"},
    "dec": {"u": "dec"},
    "exch": dict.fromkeys("iuf", "exchange"),
    "max": {"i": "max", "u": "umax", "f": "fgreater"},
    "min": {"i": "min", "u": "umin", "f": "fless"},
    "nanmax": {"i": "max", "u": "umax", "f": "fmax"},
    "nanmin": {"i": "min", "u": "umin", "f": "fmin"},
    "cas": dict.fromkeys("iu", "cas"),
}
_KIND_NAMES = {"i": "int", "u": "uint", "f": "float"}


def _element(emit: Emitter, array: Array, index: Term) -> Array:
    element = arrays.view(emit, array, index)
    if element.ndim:
        raise CompileError(
            f"this needs one element of {describe(array)}", "Give one integer for each axis."
        )
    return element


def _atomic(emit: Emitter, name: str, array: Array, index: Term, *operands: Scalar) -> Term:
    updates, dtype = _UPDATES[name], array.dtype
    if dtype.kind not in updates or dtype.itemsize < 4:
        allowed = ", ".join(f"{_KIND_NAMES[kind]}{bits}" for kind in updates for bits in (32, 64))
        raise CompileError(
            f"`cuda.atomic.{name}` does not work on {describe(array)}", f"Use one of {allowed}."
        )
    arrays.require_writable(array)
    if array.ndim == 1 and isinstance(index, Scalar) and index.dtype.kind == "f":
        # Numba converts it here, though nowhere else, and histograms rely on that.
        index = emit.converted(index, INT64)
    element = _element(emit, array, index)
    values = [emit.cast(operand, dtype) for operand in operands]
    if name == "sub":
        values = [operators.negative(emit, *values)]
    old = emit.value(ops.ATOMIC, element.pointer, *values, attribute=updates[dtype.kind])
    return Scalar(old, dtype)


def _update(name: str, emit: Emitter, ary: Array, idx: Term, val: Scalar) -> Term:
    return _atomic(emit, name, ary, idx, val)


for _name in _UPDATES:
    if _name != "cas":
        intrinsic(f"cuda.atomic.{_name}")(partial(_update, _name))


@intrinsic("cuda.atomic.cas")
def _cas(emit: Emitter, ary: Array, idx: Term, old: Scalar, val: Scalar) -> Term:
    return _atomic(emit, "cas", ary, idx, old, val)


@intrinsic("cuda.atomic.compare_and_swap")
def _compare_and_swap(emit: Emitter, ary: Array, old: Scalar, val: Scalar) -> Term:
    return _atomic(emit, "cas", ary, number(0), old, val)


def _load(emit: Emitter, array: Array, i: Term) -> Term:
    return arrays.read(emit, _element(emit, array, i))


def _store(emit: Emitter, array: Array, i: Term, value: Scalar) -> None:
    elementwise.assign(emit, _element(emit, array, i), value)


for _name in ("ldca", "ldcg", "ldcs", "ldlu", "ldcv"):
    intrinsic(f"cuda.{_name}")(_load)
for _name in ("stcg", "stcs", "stwb", "stwt"):
    intrinsic(f"cuda.{_name}")(_store)

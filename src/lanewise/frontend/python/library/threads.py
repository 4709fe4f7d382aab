"""Where a thread is, and how it waits for the rest of its block."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.intrinsics import Namespace, Register, intrinsic
from lanewise.frontend.python.promotion import INT32, INT64, UINT32
from lanewise.frontend.python.terms import Scalar, Term, boolean, known_integer
from lanewise.ir import ops
from lanewise.ir.nodes import Value
from lanewise.ir.ops import Opcode

_COORDINATES = {
    "threadIdx": ops.THREAD_IDX,
    "blockIdx": ops.BLOCK_IDX,
    "blockDim": ops.BLOCK_DIM,
    "gridDim": ops.GRID_DIM,
}
_FENCES = {"threadfence_block": "block", "threadfence": "device", "threadfence_system": "system"}


def _coordinate(opcode: Opcode, axis: int, emit: Emitter) -> Scalar:
    return Scalar(emit.value(opcode, attribute=axis), INT32)


for _name, _opcode in _COORDINATES.items():
    Namespace(f"cuda.{_name}")
    for _axis, _letter in enumerate("xyz"):
        Register(f"cuda.{_name}.{_letter}", partial(_coordinate, _opcode, _axis))


def _times_block(emit: Emitter, opcode: Opcode, axis: int) -> Value:
    factors = (emit.wide(_coordinate(each, axis, emit)) for each in (opcode, ops.BLOCK_DIM))
    return emit.value(ops.MUL, *factors)


def _for_each_axis(ndim: Scalar, along: Callable[[int], Value]) -> Term:
    count = known_integer(ndim, "the number of axes")
    if count not in (1, 2, 3):
        raise CompileError(f"a grid cannot have {count} axes", "Pass 1, 2 or 3.")
    items = tuple(Scalar(along(axis), INT64) for axis in range(count))
    return items if count > 1 else items[0]


@intrinsic("cuda.grid")
def _grid(emit: Emitter, ndim: Scalar) -> Term:
    def position(axis: int) -> Value:
        first = _times_block(emit, ops.BLOCK_IDX, axis)
        return emit.value(ops.ADD, first, emit.wide(_coordinate(ops.THREAD_IDX, axis, emit)))

    return _for_each_axis(ndim, position)


@intrinsic("cuda.gridsize")
def _gridsize(emit: Emitter, ndim: Scalar) -> Term:
    return _for_each_axis(ndim, partial(_times_block, emit, ops.GRID_DIM))


@intrinsic("cuda.syncthreads")
def _syncthreads(emit: Emitter) -> None:
    emit.effect(ops.BARRIER)


@intrinsic("cuda.syncthreads_count")
def _syncthreads_count(emit: Emitter, predicate: Scalar) -> Term:
    return Scalar(emit.value(ops.BARRIER_COUNT, emit.truth(predicate)), INT32)


@intrinsic("cuda.syncthreads_and")
def _syncthreads_and(emit: Emitter, predicate: Scalar) -> Term:
    against = emit.value(ops.BARRIER_COUNT, emit.negation(emit.truth(predicate)))
    return emit.converted(boolean(emit.is_zero(against)), INT32)


@intrinsic("cuda.syncthreads_or")
def _syncthreads_or(emit: Emitter, predicate: Scalar) -> Term:
    count = emit.value(ops.BARRIER_COUNT, emit.truth(predicate))
    return emit.converted(boolean(emit.negation(emit.is_zero(count))), INT32)


def _fence(scope: str, emit: Emitter) -> None:
    emit.effect(ops.FENCE, attribute=scope)


for _name, _scope in _FENCES.items():
    intrinsic(f"cuda.{_name}")(partial(_fence, _scope))


@intrinsic("cuda.nanosleep")
def _nanosleep(emit: Emitter, ns: Scalar) -> None:
    emit.effect(ops.SLEEP, emit.cast(ns, UINT32))

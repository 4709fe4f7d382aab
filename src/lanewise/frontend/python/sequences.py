"""What tuples, arrays and iterators have in common: subscripts, iteration and unpacking."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend.python import arrays, forms
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.promotion import INT64
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Compound,
    Conflict,
    Scalar,
    Static,
    Term,
    describe,
    integer,
    known_integer,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value


class Iteration(NamedTuple):
    length: Value
    """Below one if there is nothing to visit."""
    item: Callable[[Value], Term]
    """Emits the item at a position."""


def iterate(emit: Emitter, term: Term) -> Iteration:
    match term:
        case Compound("range", (Scalar() as first, Scalar() as limit, Scalar() as stride)):
            start, stop, step = map(emit.wide, (first, limit, stride))

            def counter(position: Value) -> Term:
                at = emit.value(ops.ADD, start, emit.value(ops.MUL, position, step))
                return emit.converted(Scalar(at, INT64), first.dtype)

            return Iteration(arrays.count_steps(emit, start, stop, step), counter)
        case Compound("zip", parts):
            each = [iterate(emit, part) for part in parts]
            length = reduce(partial(emit.value, ops.MIN), (one.length for one in each))
            return Iteration(length, lambda at: tuple(one.item(at) for one in each))
        case Compound("enumerate", (iterable, Scalar(base))):
            length, item = iterate(emit, iterable)
            return Iteration(
                length, lambda at: (Scalar(emit.value(ops.ADD, base, at), INT64), item(at))
            )
        case Compound("reversed", (iterable,)):
            length, item = iterate(emit, iterable)
            last = emit.value(ops.SUB, length, i64(1))
            return Iteration(length, lambda at: item(emit.value(ops.SUB, last, at)))
        case Compound("flat", (Array() as array,)):
            return Iteration(
                arrays.size(emit, array),
                lambda at: arrays.read(emit, arrays.unraveled(emit, array, at)),
            )
        case Array() if term.ndim:
            return Iteration(
                term.shape[0], lambda at: arrays.read(emit, arrays.row(emit, term, at))
            )
        case tuple() if term:
            return Iteration(i64(len(term)), partial(_pick, emit, term))
    raise CompileError(
        f"cannot iterate over {describe(term)}",
        "Loop over a `range`, an array, a tuple with items, or a `zip` or `enumerate` of those.",
    )


def _pick(emit: Emitter, items: tuple[Term, ...], position: Value) -> Term:
    picked = items[-1]
    for at in reversed(range(len(items) - 1)):
        picked = forms.select(emit, emit.value(ops.EQ, position, i64(at)), items[at], picked)
    if isinstance(picked, Conflict):
        raise CompileError(
            f"the items of {describe(items)} have no common type",
            "Index it with constants, or give its items one type.",
        )
    return picked


def place(emit: Emitter, container: Term, index: Term) -> Array | None:
    """The memory that a subscript selects, if the container has any."""
    match container:
        case Array() if isinstance(index, Static) and isinstance(index.object, str):
            return arrays.field(emit, container, index.object)
        case Array() if container.dtype.names and not container.ndim and index != ():
            ordinal = known_integer(index, "the number of a field")
            names = dict(enumerate(container.dtype.names))
            return arrays.field(emit, container, names.get(ordinal, str(ordinal)))
        case Array():
            return arrays.view(emit, container, index)
        case Compound("flat", (Array() as array,)):
            position = arrays.checked(emit, index, arrays.size(emit, array), "`.flat`")
            return arrays.unraveled(emit, array, position)
    return None


def subscript(emit: Emitter, container: Term, index: Term) -> Term:
    if selected := place(emit, container, index):
        return arrays.read(emit, selected)
    if not isinstance(container, tuple):
        raise CompileError(
            f"cannot index {describe(container)}",
            "Only arrays and tuples have items. Check the number of indices, and make a global "
            "list a tuple or a NumPy array.",
        )
    if isinstance(index, Compound) and index.tag == "slice":
        role = "a bound of a tuple's slice"
        bounds = [None if part == NONE else known_integer(part, role) for part in index.parts]
        if bounds[2] == 0:
            raise CompileError("a slice's step is zero", "Use a positive or a negative step.")
        return container[slice(*bounds)]
    known, length = integer(index, "an index").number, len(container)
    if known is None and container:
        return _pick(emit, container, arrays.checked(emit, index, i64(length), "a tuple"))
    if known is None or not -length <= known < length:
        raise CompileError(
            f"the index is out of range for a tuple of {length}",
            "Check the index. A `.shape` has one item for each axis of its array.",
        )
    return container[int(known)]


def unpack(emit: Emitter, term: Term, count: int) -> tuple[Term, ...]:
    if isinstance(term, Array) and term.ndim:
        arrays.require_length(emit, term, i64(count))
        return tuple(subscript(emit, term, number(position)) for position in range(count))
    if not isinstance(term, tuple) or len(term) != count:
        raise CompileError(
            f"cannot unpack {describe(term)} into {count} variables",
            "Give the two sides the same number of items.",
        )
    return term

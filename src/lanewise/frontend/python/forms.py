"""Unification of terms where paths meet.

A form is a term with holes where the paths hold different IR values. Each path supplies operands
for the holes, and the results of the `if` or `loop` fill them. None stands for a variable that a
path has not assigned, which reads as zero.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from functools import reduce

from lanewise.frontend.python import promotion
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Compound,
    Conflict,
    Scalar,
    Term,
    boolean,
    complex_of,
    describe,
    parts_of,
    present,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Value, constant
from lanewise.ir.signature import like
from lanewise.ir.types import BOOL, GENERIC, SCALARS, Type

Variables = dict[str, Term]

_HOLES = {type: Value(type) for type in SCALARS.values()}
FLAG = boolean(_HOLES[BOOL])


def _is_hole(value: Value) -> bool:
    return value is _HOLES[value.type]


def substitute(term: Term, change: Callable[[Value], Value]) -> Term:
    """Changes each IR value of a term, in the order that `operands` lists them."""
    match term:
        case Scalar(value, dtype):
            return Scalar(change(value), dtype, term.enum)
        case Array(pointer, dtype, shape, strides):
            pointer, shape = change(pointer), tuple(map(change, shape))
            strides = tuple(map(change, strides))
            return Array(pointer, dtype, shape, strides, term.axes, term.writable)
        case tuple():
            return like(term, [substitute(item, change) for item in term])
        case Compound(tag, parts):
            return Compound(tag, tuple(substitute(part, change) for part in parts))
    return term


def fill(form: Term, make: Callable[[Type], Value]) -> Term:
    return substitute(form, lambda value: make(value.type) if _is_hole(value) else value)


def holes(form: Term) -> list[Type]:
    found: list[Type] = []

    def note(type: Type) -> Value:
        found.append(type)
        return _HOLES[type]

    fill(form, note)
    return found


def _opened(term: Term, varies: Callable[[Value], bool]) -> Term:
    return substitute(term, lambda value: _HOLES[value.type] if varies(value) else value)


def as_carried(term: Term) -> Term:
    """A loop's first guess: that all changes but the fixed shapes and strides of arrays."""
    if isinstance(term, tuple):
        return like(term, map(as_carried, term))
    return _opened(term, lambda value: value.number is None or not isinstance(term, Array))


def _either(first: Value, second: Value) -> Value:
    if first is second:
        return first
    return _HOLES[first.type if first.type is second.type else GENERIC]


def _or_zero(term: Term) -> Term:
    # A missing array has no elements, so its checks fail. One with no axes has no checks.
    if isinstance(term, Array) and not term.ndim:
        return Conflict(f"{describe(term)} on one path and nothing on another")
    if isinstance(term, tuple | Compound):
        parts = term.parts if isinstance(term, Compound) else term
        for part in map(_or_zero, parts):
            if isinstance(part, Conflict):
                return part
    return _opened(term, lambda value: True)


def _is_optional(term: Term) -> bool:
    return present(term) is not term


def _payload(term: Term) -> Term | None:
    return None if term == NONE else present(term)


def unify(first: Term | None, second: Term | None) -> Term:
    if first is None or second is None:
        return _or_zero(second if first is None else first)  # type: ignore[arg-type]
    if first is second or first == second:
        return first
    match first, second:
        case (Conflict() as conflict, _) | (_, Conflict() as conflict):
            return conflict
        case Scalar() as a, Scalar() as b:
            dtype = promotion.common(a.dtype, b.dtype)
            enum = a.enum if a.enum is b.enum else None
            return Scalar(_HOLES[promotion.ir_type(dtype)], dtype, enum)
        case (Scalar(), Compound("complex")) | (Compound("complex"), Scalar()):
            return unify(*(complex_of(*parts_of(term)) for term in (first, second)))
        case Array() as a, Array() as b if (a.dtype, a.ndim) == (b.dtype, b.ndim):
            return replace(
                a,
                pointer=_either(a.pointer, b.pointer),
                # Equal types may differ in whether their elements are packed.
                dtype=a.dtype if a.dtype.metadata else b.dtype,
                shape=tuple(map(_either, a.shape, b.shape)),
                strides=tuple(map(_either, a.strides, b.strides)),
                axes=tuple(map(frozenset.union, a.axes, b.axes)),
                writable=a.writable and b.writable,
            )
        case a, b if NONE in (a, b) or _is_optional(a) or _is_optional(b):
            payload = unify(_payload(a), _payload(b))
            if not isinstance(payload, Conflict):
                return Compound("optional", (FLAG, payload))
        case tuple() as a, tuple() as b if (items := _unify_each(a, b)) is not None:
            return like(a, items)
        case Compound() as a, Compound() as b if a.tag == b.tag:
            if (items := _unify_each(a.parts, b.parts)) is not None:
                return Compound(a.tag, items)
    return Conflict(f"{describe(first)} on one path and {describe(second)} on another")


def _unify_each(first: Sequence[Term], second: Sequence[Term]) -> tuple[Term, ...] | None:
    items = tuple(map(unify, first, second))
    # Optional items would let a loop nest a tuple in itself without end.
    fits = not any(isinstance(item, Conflict) or _is_optional(item) for item in items)
    return items if fits and len(first) == len(second) else None


def common_forms(paths: Sequence[Variables], hidden: Container[Value]) -> Variables:
    """Unifies each variable over the paths. The hidden values do not reach the meeting point."""
    forms = {}
    for name in dict.fromkeys(name for path in paths for name in path):
        terms = sorted((path.get(name) for path in paths), key=lambda term: term is None)
        form = reduce(unify, terms)
        assert form is not None
        forms[name] = _opened(form, hidden.__contains__)
    return forms


def operands(emit: Emitter, term: Term | None, form: Term) -> list[Value]:
    """The values that a path gives for the holes of a form, converted to their types."""
    if term is None:
        return [constant(type, 0) for type in holes(form)]
    match form, term:
        case Scalar(hole, dtype), Scalar() as given if _is_hole(hole):
            return [emit.cast(given, dtype)]
        case Array() as wanted, Array(pointer) as given:
            if pointer.type is not wanted.pointer.type:
                pointer = emit.value(ops.BITCAST, pointer, type=GENERIC)
            places = wanted.pointer, *wanted.shape, *wanted.strides
            values = pointer, *given.shape, *given.strides
            return [value for place, value in zip(places, values, strict=True) if _is_hole(place)]
        case Compound("complex", parts), Scalar():
            return _all_operands(emit, parts_of(term), parts)
        case Compound("optional", parts), _ if not _is_optional(term):
            flag = boolean(FALSE if term == NONE else TRUE)
            return _all_operands(emit, [flag, _payload(term)], parts)
        case (Compound(parts=parts), Compound(parts=items)) | (tuple(parts), tuple(items)):
            return _all_operands(emit, items, parts)
    return []


def _all_operands(
    emit: Emitter, terms: Iterable[Term | None], forms: Iterable[Term]
) -> list[Value]:
    pairs = zip(terms, forms, strict=True)
    return [value for term, form in pairs for value in operands(emit, term, form)]


def select(emit: Emitter, condition: Value, then: Term, otherwise: Term) -> Term:
    """Chooses between two terms that exist already, without a branch."""
    form = unify(then, otherwise)
    pairs = zip(operands(emit, then, form), operands(emit, otherwise, form), strict=True)
    return fill(form, lambda type: emit.select(condition, *next(pairs)))

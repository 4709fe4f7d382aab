"""Python's built-in functions."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python import operators, promotion, sequences
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.intrinsics import Namespace, intrinsic
from lanewise.frontend.python.promotion import BOOLEAN, FLOAT64, INT8, INT64
from lanewise.frontend.python.terms import (
    NONE,
    Compound,
    Scalar,
    Static,
    Term,
    boolean,
    describe,
    integer,
    number,
    scalar,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.ops import Opcode
from lanewise.ir.types import F64

_ZERO, _ONE = number(0), number(1)
_SPACE, _NEWLINE = Static(" "), Static("\n")

LEAST = {"b": ops.AND, "i": ops.MIN, "u": ops.UMIN, "f": ops.FMIN}
GREATEST = {"b": ops.OR, "i": ops.MAX, "u": ops.UMAX, "f": ops.FMAX}


@intrinsic("range", range)
def _range(emit: Emitter, start: Scalar, *stop_and_step: Scalar) -> Term:
    if len(stop_and_step) > 2:
        raise CompileError("`range` has too many arguments", "Call `range(start, stop, step)`.")
    dtype = promotion.counter(*(bound.dtype for bound in (start, *stop_and_step)))
    bounds = (start, *stop_and_step, _ONE)[:3] if stop_and_step else (_ZERO, start, _ONE)
    return Compound("range", tuple(emit.converted(bound, dtype) for bound in bounds))


@intrinsic("zip", zip)
def _zip(emit: Emitter, first: Term, *others: Term) -> Term:
    return Compound("zip", (first, *others))


@intrinsic("enumerate", enumerate)
def _enumerate(emit: Emitter, iterable: Term, start: Scalar = _ZERO) -> Term:
    return Compound("enumerate", (iterable, emit.converted(integer(start, "`start`"), INT64)))


@intrinsic("slice", slice)
def _slice(emit: Emitter, start: Term, stop: Term | None = None, step: Term = NONE) -> Term:
    return Compound("slice", (NONE, start, step) if stop is None else (start, stop, step))


@intrinsic("len", len)
def _len(emit: Emitter, sequence: Term) -> Term:
    if isinstance(sequence, tuple):
        return number(len(sequence))
    length = sequences.iterate(emit, sequence).length
    if isinstance(sequence, Compound):
        length = emit.value(ops.MAX, length, i64(0))
    return Scalar(length, INT64)


@intrinsic("bool", bool)
def _bool(emit: Emitter, x: Term) -> Term:
    return boolean(emit.truth(x))


@intrinsic("int", int)
def _int(emit: Emitter, x: Scalar) -> Term:
    return x if x.dtype.kind in "iu" else emit.converted(x, INT64)


@intrinsic("float", float)
def _float(emit: Emitter, x: Term) -> Term:
    if isinstance(x, Static) and isinstance(x.object, str):
        try:
            return number(float(x.object), FLOAT64)
        except ValueError:
            raise CompileError(f"{x.object!r} is not a number", 'Try "inf" or "nan".') from None
    x = scalar(x, "the argument of `float`")
    return emit.converted(x, promotion.floating(x.dtype))


@intrinsic("abs", abs, np.abs)
def _abs(emit: Emitter, x: Scalar) -> Term:
    if x.dtype.kind == "f":
        return Scalar(emit.value(ops.FABS, x.value), x.dtype)
    if x.dtype.kind == "i":
        negated = operators.negative(emit, x.value)
        return Scalar(emit.select(emit.is_negative(x.value), negated, x.value), x.dtype)
    return emit.converted(x, INT8) if x.dtype == BOOLEAN else x


def _extreme(opcodes: dict[str, Opcode], emit: Emitter, first: Term, *others: Term) -> Term:
    terms = (first, *others) if others else first
    if not isinstance(terms, tuple) or not terms:
        raise CompileError(
            f"cannot take the `min` or `max` of {describe(first)}",
            "Pass several numbers or a tuple of them. For an array, write a loop.",
        )

    def of_two(a: Scalar, b: Scalar) -> Scalar:
        dtype = promotion.common(a.dtype, b.dtype)
        x, y = emit.cast(a, dtype), emit.cast(b, dtype)
        return Scalar(emit.value(opcodes[dtype.kind], x, y), dtype)

    return reduce(of_two, (scalar(term, "an argument of `min` or `max`") for term in terms))


intrinsic("min", min, np.fmin)(partial(_extreme, LEAST))
intrinsic("max", max, np.fmax)(partial(_extreme, GREATEST))


def _extreme_or_nan(opcodes: dict[str, Opcode], emit: Emitter, x: Scalar, y: Scalar) -> Term:
    result = scalar(_extreme(opcodes, emit, x, y), "the result")
    value = result.value
    for operand in (x, y):
        if operand.dtype.kind == "f":
            is_number = emit.value(ops.FEQ, operand.value, operand.value)
            value = emit.select(is_number, value, constant(value.type, np.nan))
    return Scalar(value, result.dtype)


intrinsic("np.minimum", np.minimum)(partial(_extreme_or_nan, LEAST))
intrinsic("np.maximum", np.maximum)(partial(_extreme_or_nan, GREATEST))


@intrinsic("round", round)
def _round(emit: Emitter, number: Scalar, ndigits: Term = NONE) -> Term:
    if ndigits == NONE:
        if number.dtype.kind == "f":
            number = Scalar(emit.value(ops.RINT, number.value), number.dtype)
        return emit.converted(number, INT64)
    digits, x = emit.wide(integer(ndigits, "`ndigits`")), emit.cast(number, FLOAT64)
    is_coarse = emit.is_negative(digits)
    places = Scalar(emit.select(is_coarse, operators.negative(emit, digits), digits), INT64)
    ten = Scalar(constant(F64, 10), FLOAT64)
    scale = scalar(operators.binary(emit, ast.Pow, ten, places), "the scale").value
    scale = emit.value(ops.FMIN, scale, constant(F64, np.finfo(np.float64).max))

    def rounded(there: Opcode, back: Opcode) -> Value:
        return emit.value(back, emit.value(ops.RINT, emit.value(there, x, scale)), scale)

    result = emit.select(is_coarse, rounded(ops.FDIV, ops.FMUL), rounded(ops.FMUL, ops.FDIV))
    is_finite = emit.value(ops.FLT, emit.value(ops.FABS, result), constant(F64, np.inf))
    result = emit.select(is_finite, result, x)
    return emit.converted(Scalar(result, FLOAT64), promotion.floating(number.dtype))


@intrinsic("pow", pow, np.power)
def _pow(emit: Emitter, base: Scalar, exp: Scalar) -> Term:
    return operators.binary(emit, ast.Pow, base, exp)


@intrinsic("divmod", divmod)
def _divmod(emit: Emitter, x: Scalar, y: Scalar) -> Term:
    return tuple(operators.binary(emit, operator, x, y) for operator in (ast.FloorDiv, ast.Mod))


def _shown(emit: Emitter, term: Term) -> Iterator[str | Scalar]:
    match term:
        case Scalar():
            yield term
        case Static(str() | None as text):
            yield str(text)
        case Static(Namespace() as axes) if hasattr(axes, "x"):
            yield from _shown(emit, tuple(getattr(axes, axis).read(emit) for axis in "xyz"))
        case tuple():
            yield "("
            for position, item in enumerate(term):
                yield ", " if position else ""
                yield from _shown(emit, item)
            yield ",)" if len(term) == 1 else ")"
        case _:
            raise CompileError(
                f"cannot print {describe(term)}", "Print numbers, tuples and literal strings."
            )


@intrinsic("print", print)
def _print(emit: Emitter, *items: Term, sep: Term = _SPACE, end: Term = _NEWLINE) -> None:
    pieces, operands = [""], []
    for term in [*[each for item in items for each in (sep, item)][1:], end]:
        for piece in _shown(emit, term):
            if isinstance(piece, str):
                pieces[-1] += piece
            else:
                kind = piece.dtype.kind
                operands.append(emit.cast(piece, FLOAT64 if kind == "f" else INT64))
                pieces += ["d" if kind == "i" else kind, ""]
    emit.effect(ops.PRINT, *operands, attribute=tuple(pieces))

"""Python's built-in functions."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python import operators, promotion, sequences
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.formulas import complexes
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
    is_complex,
    known_integer,
    number,
    scalar,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.ops import Opcode
from lanewise.ir.types import F64

_ZERO, _ONE = number(0), number(1)
_SPACE, _NEWLINE = Static(" "), Static("\n")


@intrinsic("range", range)
def _range(emit: Emitter, start: Scalar, *stop_and_step: Scalar) -> Term:
    if len(stop_and_step) > 2:
        raise CompileError("`range` has too many arguments", "Call `range(start, stop, step)`.")
    dtype = promotion.counter(*(bound.dtype for bound in (start, *stop_and_step)))
    bounds = (start, *stop_and_step, _ONE)[:3] if stop_and_step else (_ZERO, start, _ONE)
    return Compound("range", tuple(emit.converted(bound, dtype) for bound in bounds))


@intrinsic("zip", zip)
def _zip(emit: Emitter, first: Term, *others: Term, strict: Scalar = _ZERO) -> Term:
    if known_integer(strict, "`strict`"):
        for other in others:
            differs = operators.compare(emit, ast.NotEq, _len(emit, first), _len(emit, other))
            emit.trap_if(differs, "ValueError: the arguments of `zip` differ in length")
    return Compound("zip", (first, *others))


@intrinsic("enumerate", enumerate)
def _enumerate(emit: Emitter, iterable: Term, start: Scalar = _ZERO) -> Term:
    return Compound("enumerate", (iterable, emit.converted(integer(start, "`start`"), INT64)))


@intrinsic("reversed", reversed)
def _reversed(emit: Emitter, sequence: Term) -> Term:
    return sequence[::-1] if isinstance(sequence, tuple) else Compound("reversed", (sequence,))


@intrinsic("cuda.literal_unroll")
def _literal_unroll(emit: Emitter, container: Term) -> Term:
    """A loop over the result translates its body for each item, so their types may differ."""
    return Compound("literal_unroll", container) if isinstance(container, tuple) else container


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


@intrinsic("tuple", tuple)
def _tuple(emit: Emitter, items: Term = ()) -> Term:
    if not isinstance(items, tuple):
        raise CompileError(f"cannot make a tuple of {describe(items)}", "Write the items out.")
    return tuple(items)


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


@intrinsic("abs", abs)
def _abs(emit: Emitter, x: Term) -> Term:
    if is_complex(x):
        return emit.inline(complexes.absolute, x)
    return absolute(emit, scalar(x, "the argument of `abs`"))


def absolute(emit: Emitter, x: Scalar) -> Scalar:
    if x.dtype.kind == "f":
        return Scalar(emit.value(ops.FABS, x.value), x.dtype)
    if x.dtype.kind == "i":
        negated = operators.negative(emit, x.value)
        return Scalar(emit.select(emit.is_negative(x.value), negated, x.value), x.dtype)
    return emit.converted(x, INT8) if x.dtype == BOOLEAN else x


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
    scale = operators.apply(emit, ast.Pow, ten, places).value
    scale = emit.value(ops.FMIN, scale, constant(F64, np.finfo(np.float64).max))

    def rounded(there: Opcode, back: Opcode) -> Value:
        return emit.value(back, emit.value(ops.RINT, emit.value(there, x, scale)), scale)

    result = emit.select(is_coarse, rounded(ops.FDIV, ops.FMUL), rounded(ops.FMUL, ops.FDIV))
    is_finite = emit.value(ops.FLT, emit.value(ops.FABS, result), constant(F64, np.inf))
    result = emit.select(is_finite, result, x)
    return emit.converted(Scalar(result, FLOAT64), promotion.floating(number.dtype))


@intrinsic("pow", pow)
def _pow(emit: Emitter, base: Term, exp: Term) -> Term:
    return operators.binary(emit, ast.Pow, base, exp)


@intrinsic("divmod", divmod)
def _divmod(emit: Emitter, x: Scalar, y: Scalar) -> Term:
    return tuple(operators.binary(emit, operator, x, y) for operator in (ast.FloorDiv, ast.Mod))


def _shown(emit: Emitter, term: Term) -> Iterator[str | Scalar]:
    match term:
        case Scalar():
            yield term
        case Compound("complex", (Scalar() as real, Scalar() as imag)):
            yield from ("(", real, " + ", imag, "j)")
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

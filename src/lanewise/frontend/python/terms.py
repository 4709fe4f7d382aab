"""What a Python expression stands for while a kernel is translated."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python.promotion import BOOLEAN, INT64, DType, complex_for, ir_type
from lanewise.frontend.python.signatures import SUPPORTED, as_dtype
from lanewise.ir.nodes import Value, constant

Tag = Literal[
    "range", "zip", "enumerate", "reversed", "flat", "literal_unroll",
    "slice", "method", "closure", "optional", "complex",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Scalar:
    value: Value
    dtype: DType
    enum: type | None = None
    """The class of which this is a member. It matters only beside a member of another."""

    @property
    def number(self) -> Any:
        """The Python number, if it is known at compile time."""
        number = self.value.number
        if number is not None and self.dtype.kind == "u":
            return number % (1 << self.value.type.bits)
        return number


@dataclass(frozen=True, slots=True)
class Array:
    pointer: Value
    dtype: DType
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]
    """In bytes."""
    axes: tuple[frozenset[str], ...]
    """What to call each axis in an error. One chosen at run time has several names."""
    writable: bool = True

    @property
    def ndim(self) -> int:
        return len(self.shape)


@dataclass(frozen=True, slots=True, eq=False)
class Static:
    """An object that exists only at compile time: None, a string, a type, a module, a function."""

    object: Any

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Static) and (
            self.object is other.object
            or (
                isinstance(self.object, str | np.dtype)
                and type(self.object) is type(other.object)
                and self.object == other.object
            )
        )


@dataclass(frozen=True, slots=True)
class Compound:
    """A Python object with run-time parts, kept as the arguments that made it."""

    tag: Tag
    parts: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Conflict:
    """What paths with no common type leave in a variable. Only reading it is an error."""

    reason: str = field(compare=False)


Term: TypeAlias = "Scalar | Array | Static | Compound | Conflict | tuple[Term, ...]"
NONE = Static(None)


def number(of: float, dtype: DType = INT64) -> Scalar:
    return Scalar(constant(ir_type(dtype), of), dtype)


def boolean(value: Value) -> Scalar:
    return Scalar(value, BOOLEAN)


def complex_of(real: Scalar, imag: Scalar) -> Compound:
    return Compound("complex", (real, imag))


def is_complex(term: Term) -> bool:
    return isinstance(term, Compound) and term.tag == "complex"


def parts_of(term: Term) -> tuple[Scalar, Scalar]:
    """The real and imaginary parts of any number."""
    match term:
        case Compound("complex", (Scalar() as real, Scalar() as imag)):
            return real, imag
    real = scalar(term, "this")
    return real, number(0, real.dtype)


def number_type(term: Term) -> DType:
    real, _ = parts_of(term)
    return complex_for(real.dtype) if is_complex(term) else real.dtype


def present(term: Term) -> Term:
    """Uses what may be None as if it were not. Where it is, that gives zero."""
    return term.parts[1] if isinstance(term, Compound) and term.tag == "optional" else term


def describe(term: Term) -> str:
    match term:
        case Scalar():
            return term.dtype.name
        case Array() if term.dtype.names is not None:
            return f"a {term.ndim}-d array of records" if term.ndim else "a record"
        case Compound("complex"):
            return number_type(term).name
        case Array():
            return f"a {term.ndim}-d {term.dtype.name} array"
        case tuple():
            return f"a tuple of ({', '.join(map(describe, term))})"
        case Compound("optional"):
            return f"{describe(present(term))} or None"
        case Compound():
            return f"a `{term.tag}`"
        case Conflict():
            return term.reason
    if term.object is None or isinstance(term.object, str):
        return repr(term.object)
    name = getattr(term.object, "__name__", None)
    return f"`{name}`" if isinstance(name, str) else f"a Python `{type(term.object).__name__}`"


def scalar(term: Term, role: str) -> Scalar:
    if isinstance(term, Scalar):
        return term
    remedy = "Index the array down to one element." if isinstance(term, Array) else "Give a number."
    if is_complex(term):
        problem = f"{role} must be a real number, not {describe(term)}"
        raise CompileError(problem, "Take its `.real` or `abs`, or use `cmath`.")
    raise CompileError(f"{role} must be a number, not {describe(term)}", remedy)


def integer(term: Term, role: str) -> Scalar:
    if isinstance(term, Scalar) and term.dtype.kind != "f":
        return term
    remedy = "Convert it with `int()`, or divide with `//`." if isinstance(term, Scalar) else ""
    raise CompileError(
        f"{role} must be an integer, not {describe(term)}", remedy or "Give one integer."
    )


def known_integer(term: Term, role: str) -> int:
    known = integer(term, role).number
    if known is None:
        raise CompileError(
            f"{role} must be known at compile time",
            "Build it from literals, globals and closure variables, not from arguments.",
        )
    return int(known)


def element_type(term: Term) -> DType:
    dtype = as_dtype(term.object) if isinstance(term, Static) else None
    if dtype is None:
        raise CompileError(f"expected an element type, not {describe(term)}", SUPPORTED)
    return dtype


def dense(pointer: Value, dtype: DType, shape: tuple[int, ...], name: str) -> Array:
    """A row-major array of a fixed shape."""
    strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    extents, steps = (tuple(number(n).value for n in sizes) for sizes in (shape, strides))
    return Array(pointer, dtype, extents, steps, axis_names(name, len(shape)))


def axis_names(name: str, ndim: int) -> tuple[frozenset[str], ...]:
    return tuple(frozenset([f"axis {axis} of `{name}`"]) for axis in range(ndim))

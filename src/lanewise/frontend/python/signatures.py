"""Type objects and signatures: ours, NumPy's and Numba's."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.ir.signature import (
    ELEMENT_TYPES,
    Argument,
    ArrayArgument,
    NoneArgument,
    ScalarArgument,
    TupleArgument,
)

NUMBER_TYPES = (*ELEMENT_TYPES, *map(np.dtype, "eFD"))
SUPPORTED = "Use bool, an integer or float of up to 64 bits, a complex number, or a record."
_EXAMPLE = 'Write it like "void(float32[:], int32)" or (float32[:, ::1], int32).'


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Argument, ...]
    result: Argument | None = None
    """None if it is not declared; `void` is a `NoneArgument`."""


class TypeObject:
    """Calling a type with types makes a signature."""

    def __call__(self, *arguments: Any) -> Any:
        return Signature(tuple(map(_argument, arguments)), _argument(self))


@dataclass(frozen=True, repr=False)
class ScalarType(TypeObject):
    dtype: np.dtype[Any]

    def __call__(self, *arguments: Any) -> Any:
        match arguments:
            case [int() | float() | complex() | np.generic() | np.ndarray() as number]:
                return np.asarray(number).astype(self.dtype)[()]
        return super().__call__(*arguments)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> Array:
        return Array(self, len(axes) if isinstance(axes, tuple) else 1)

    def __repr__(self) -> str:
        return self.dtype.name


@dataclass(frozen=True)
class Array(TypeObject):
    """The layout is accepted and ignored: each launch finds it for itself."""

    dtype: ScalarType
    ndim: int
    layout: str = "A"
    readonly: bool = False


class Tuple(TypeObject):
    def __init__(self, types: Iterable[TypeObject]) -> None:
        self.types = tuple(types)


class UniTuple(Tuple):
    def __init__(self, dtype: TypeObject, count: int) -> None:
        super().__init__([dtype] * count)


class Void(TypeObject):
    name = "none"


VOID = Void()
SCALAR_TYPES = {dtype.name: ScalarType(dtype) for dtype in NUMBER_TYPES}
_ALIASES = {
    **{f"{dtype.kind}{dtype.itemsize}": dtype.name for dtype in NUMBER_TYPES},
    "boolean": "bool",
    "bool_": "bool",
    "byte": "uint8",
    "double": "float64",
    "intc": "int32",
    "uintc": "uint32",
    "intp": "int64",
    "uintp": "uint64",
    "int_": "int64",
    "uint": "uint64",
}
SCALAR_TYPES |= {alias: SCALAR_TYPES[name] for alias, name in _ALIASES.items()}
_NAMES = {
    **SCALAR_TYPES,
    "void": VOID,
    "none": VOID,
    "Array": Array,
    "Tuple": Tuple,
    "UniTuple": UniTuple,
}


def is_supported(dtype: np.dtype[Any]) -> bool:
    """A record may have fields of other types, as long as no kernel uses them."""
    return dtype in NUMBER_TYPES or (dtype.names is not None and not dtype.hasobject)


def as_dtype(spec: object) -> np.dtype[Any] | None:
    """The element type that an object names, or None if it is not a scalar type."""
    if isinstance(spec, ScalarType):
        return spec.dtype
    if type(spec).__module__.startswith("numba.") and ".types" in type(spec).__module__:
        spec = getattr(spec, "dtype" if type(spec).__name__ == "Record" else "name", None)
    if isinstance(spec, str) and spec in SCALAR_TYPES:
        return SCALAR_TYPES[spec].dtype
    is_class = isinstance(spec, type) and issubclass(spec, np.number | np.bool_)
    is_builtin = any(spec is builtin for builtin in (bool, int, float, complex))
    if not (is_class or is_builtin or isinstance(spec, str | np.dtype)):
        return None
    try:
        dtype: np.dtype[Any] = np.dtype(spec)  # type: ignore[call-overload]
    except (TypeError, ValueError, SyntaxError):
        return None
    if not is_supported(dtype):
        raise CompileError(f"the type {dtype} is not supported", SUPPORTED)
    return dtype


def _argument(spec: Any) -> Argument:
    if isinstance(spec, Argument):
        return spec
    if (dtype := as_dtype(spec)) is not None:
        return ScalarArgument(dtype)
    if spec is None or getattr(spec, "name", None) == "none":
        return NoneArgument()
    if hasattr(spec, "layout") and (dtype := as_dtype(spec.dtype)) is not None:
        return ArrayArgument(dtype, spec.ndim)
    if isinstance(getattr(spec, "types", None), tuple):
        return TupleArgument(tuple(map(_argument, spec.types)))
    raise CompileError(f"{spec!r} is not a type that a kernel can take", _EXAMPLE)


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            if name not in _NAMES:
                raise CompileError(f"the type `{name}` is not supported", SUPPORTED)
            return _NAMES[name]
        case ast.Tuple(items) | ast.List(items):
            return tuple(map(_evaluate, items))
        case ast.Subscript(element, axes):
            return _evaluate(element)[_evaluate(axes)]
        case ast.Slice():
            return slice(None)
        case ast.Call(function, arguments, []):
            return _evaluate(function)(*map(_evaluate, arguments))
    return ast.literal_eval(node)


def parse_signature(spec: Any) -> Signature:
    """Reads a string, a tuple of argument types, or `result(arguments...)`."""
    if isinstance(spec, str):
        try:
            spec = _evaluate(ast.parse(spec.strip(), mode="eval").body)
        except (SyntaxError, TypeError, ValueError):
            raise CompileError(f"cannot read the signature {spec!r}", _EXAMPLE) from None
        spec = (spec,) if isinstance(spec, TypeObject) else spec
    if isinstance(spec, Signature):
        return spec
    if isinstance(spec, tuple):
        return Signature(tuple(map(_argument, spec)))
    if hasattr(spec, "return_type"):
        return Signature(tuple(map(_argument, spec.args)), _argument(spec.return_type))
    raise CompileError(f"{spec!r} is not a signature", _EXAMPLE)

"""Host objects as terms, and the attributes and methods of terms."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import Enum, EnumMeta
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python import arrays, sequences
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.intrinsics import NAMED, Register
from lanewise.frontend.python.library import views
from lanewise.frontend.python.promotion import BOOLEAN, FLOAT64, INT64, UINT64
from lanewise.frontend.python.signatures import SUPPORTED, is_supported
from lanewise.frontend.python.terms import (
    Array,
    Compound,
    Scalar,
    Static,
    Term,
    complex_of,
    dense,
    describe,
    is_complex,
    number,
    parts_of,
)
from lanewise.ir import ops
from lanewise.ir.signature import like
from lanewise.ir.types import CONSTANT


def lift(emit: Emitter, host: Any, name: str) -> Term:
    """Freezes the object that a global, an attribute or a literal holds now."""
    if isinstance(host, np.ndarray | np.number | np.bool_ | np.void | complex):
        frozen = np.asarray(host)
        if not is_supported(frozen.dtype):
            raise CompileError(f"`{name}` has the unsupported type {frozen.dtype}", SUPPORTED)
        if isinstance(host, complex | np.complexfloating):
            return complex_of(*(number(x.item(), x.dtype) for x in (frozen.real, frozen.imag)))
        if not isinstance(host, np.ndarray | np.void):
            return number(frozen.item(), frozen.dtype)
        data = frozen.tobytes()
        pointer = emit.allocate((frozen.dtype, data), CONSTANT, name, len(data), data)
        return replace(dense(pointer, frozen.dtype, frozen.shape, name), writable=False)
    match _ours(host):
        case Enum() if isinstance(host, str) or not isinstance(host.value, str):
            value = lift(emit, host.value, name)
            return replace(value, enum=type(host)) if isinstance(value, Scalar) else value
        case bool():
            return number(host, BOOLEAN)
        case int() if -(2**63) <= host < 2**64:
            return number(host, INT64 if host < 2**63 else UINT64)
        case int():
            raise CompileError(
                f"an integer of {host.bit_length()} bits does not fit in 64",
                "Write it as a float, or split it.",
            )
        case float():
            return number(host, FLOAT64)
        case tuple():
            return like(host, (lift(emit, item, f"{name}[{i}]") for i, item in enumerate(host)))
        case Register() as register:
            return register.read(emit)
        case other:
            return Static(other)


def _ours(host: Any) -> Any:
    """Our counterpart of something that was imported from Numba, or else the object itself."""
    module, name = getattr(host, "__module__", None), getattr(host, "__qualname__", None)
    if isinstance(host, ModuleType):
        module, _, name = host.__name__.rpartition(".")
    if not isinstance(module, str) or not module.startswith("numba."):
        return host
    group = module.rpartition(".")[2]
    names = f"cuda.{group}.{name}", f"cuda.fp16.{name}" if "fp16" in group else f"cuda.{name}"
    return range if name == "prange" else next((NAMED[x] for x in names if x in NAMED), host)


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the likeliest choice, if any is close."""
    close = difflib.get_close_matches(name, sorted(choices), 1)
    return f"Did you mean `{close[0]}`?" if close else ""


def _method(name: str, emit: Emitter, receiver: Term) -> Term:
    return Compound("method", (Static(NAMED[name]), receiver))


def _nbytes(emit: Emitter, array: Array) -> Term:
    return Scalar(emit.value(ops.MUL, arrays.size(emit, array), i64(array.dtype.itemsize)), INT64)


_VIEWS = "view", "fill", "reshape", "ravel", "transpose"
_REDUCTIONS = "sum", "prod", "mean", "var", "std", "min", "max", "any", "all"
_ATTRIBUTES: dict[type, dict[str, Callable[[Emitter, Any], Term]]] = {
    Array: {
        "shape": lambda emit, array: tuple(Scalar(n, INT64) for n in array.shape),
        "strides": lambda emit, array: tuple(Scalar(n, INT64) for n in array.strides),
        "size": lambda emit, array: Scalar(arrays.size(emit, array), INT64),
        "ndim": lambda emit, array: number(array.ndim),
        "itemsize": lambda emit, array: number(array.dtype.itemsize),
        "dtype": lambda emit, array: Static(array.dtype),
        "nbytes": _nbytes,
        "T": views.transposed,
        "real": lambda emit, array: arrays.part(emit, array, 0),
        "flat": lambda emit, array: Compound("flat", (array,)),
        **{name: partial(_method, name) for name in _VIEWS},
        **{name: partial(_method, f"array.{name}") for name in _REDUCTIONS},
    },
    Scalar: {
        "value": lambda emit, member: replace(member, enum=None),
        "real": lambda emit, number: parts_of(number)[0],
        "imag": lambda emit, number: parts_of(number)[1],
        **{name: partial(_method, name) for name in ("view", "bit_count", "conjugate")},
    },
}


def item(emit: Emitter, container: Term, index: Term) -> Term:
    if isinstance(container, Static) and isinstance(container.object, EnumMeta):
        members: Any = container.object.__members__
        if isinstance(index, Static) and index.object in members:
            return lift(emit, members[index.object], index.object)
    return sequences.subscript(emit, container, index)


def attribute(emit: Emitter, owner: Term, name: str) -> Term:
    choices: Iterable[str]
    if isinstance(owner, Static):
        host = owner.object
        is_numba = isinstance(host, ModuleType) and host.__name__ == "numba.cuda"
        if is_numba and f"cuda.{name}" in NAMED:
            return lift(emit, NAMED[f"cuda.{name}"], name)
        if hasattr(host, name):
            return lift(emit, getattr(host, name), name)
        choices = dir(host)
    elif isinstance(owner, tuple):
        if name in (choices := getattr(owner, "_fields", ())):
            return owner[list(choices).index(name)]
    elif isinstance(owner, Array) and name in (owner.dtype.names or ()):
        return arrays.read(emit, arrays.field(emit, owner, name))
    elif isinstance(owner, Array) and name == "imag" and owner.dtype.kind == "c":
        return arrays.part(emit, owner, 1)
    else:
        known = _ATTRIBUTES.get(Scalar if is_complex(owner) else type(owner), {})
        if name in known:
            return known[name](emit, owner)
        choices = (isinstance(owner, Array) and owner.dtype.names) or known
    listed = ", ".join(sorted(choices)) if not isinstance(owner, Static) else ""
    raise CompileError(
        f"{describe(owner)} has no attribute `{name}` in a kernel",
        suggestion(name, choices)
        or (f"It has: {listed}." if listed else "See the names that docs/python.md lists."),
    )

"""Host objects as terms, and the attributes and methods of terms."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import Enum
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python import arrays
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.intrinsics import NAMED, Register
from lanewise.frontend.python.library import views
from lanewise.frontend.python.promotion import BOOLEAN, FLOAT64, INT64, UINT64
from lanewise.frontend.python.signatures import SUPPORTED
from lanewise.frontend.python.terms import (
    Array,
    Compound,
    Scalar,
    Static,
    Term,
    dense,
    describe,
    like,
    number,
)
from lanewise.ir import ops
from lanewise.ir.signature import ELEMENT_TYPES
from lanewise.ir.types import CONSTANT


def lift(emit: Emitter, host: Any, name: str) -> Term:
    """Freezes the object that a global, an attribute or a literal holds now."""
    if isinstance(host, np.ndarray | np.number | np.bool_ | np.void | complex):
        frozen = np.asarray(host)
        if frozen.dtype not in ELEMENT_TYPES:
            raise CompileError(f"`{name}` has the unsupported type {frozen.dtype}", SUPPORTED)
        if not isinstance(host, np.ndarray):
            return number(frozen.item(), frozen.dtype)
        data = frozen.tobytes()
        pointer = emit.allocate((frozen.dtype, data), CONSTANT, name, len(data), data)
        return replace(dense(pointer, frozen.dtype, frozen.shape, name), writable=False)
    match _ours(host):
        case Enum():
            return lift(emit, host.value, name)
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
    module = getattr(host, "__module__", None)
    if not isinstance(module, str) or not module.startswith("numba."):
        return host
    name = getattr(host, "__qualname__", None)
    return range if name == "prange" else NAMED.get(f"cuda.{name}", host)


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the likeliest choice, if any is close."""
    close = difflib.get_close_matches(name, sorted(choices), 1)
    return f"Did you mean `{close[0]}`?" if close else ""


def _method(name: str, emit: Emitter, receiver: Term) -> Term:
    return Compound("method", (Static(NAMED[name]), receiver))


def _nbytes(emit: Emitter, array: Array) -> Term:
    return Scalar(emit.value(ops.MUL, arrays.size(emit, array), i64(array.dtype.itemsize)), INT64)


_VIEWS = "view", "fill", "reshape", "ravel", "transpose"
_REDUCTIONS = "sum", "prod", "mean", "min", "max", "any", "all"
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
        "flat": lambda emit, array: Compound("flat", (array,)),
        **{name: partial(_method, name) for name in _VIEWS},
        **{name: partial(_method, f"array.{name}") for name in _REDUCTIONS},
    },
    Scalar: {
        "real": lambda emit, scalar: scalar,
        "imag": lambda emit, scalar: number(0, scalar.dtype),
        **{name: partial(_method, name) for name in ("view", "bit_count")},
    },
}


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
    elif name in (choices := _ATTRIBUTES.get(type(owner), {})):
        return _ATTRIBUTES[type(owner)][name](emit, owner)
    listed = ", ".join(sorted(choices)) if not isinstance(owner, Static) else ""
    raise CompileError(
        f"{describe(owner)} has no attribute `{name}` in a kernel",
        suggestion(name, choices)
        or (f"It has: {listed}." if listed else "See the names that docs/python.md lists."),
    )

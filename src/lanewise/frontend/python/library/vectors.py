"""CUDA's vector types, such as `cuda.float32x4`, as named tuples."""

from __future__ import annotations

from collections import namedtuple
from functools import partial
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.intrinsics import NAMED, intrinsic
from lanewise.frontend.python.promotion import DType
from lanewise.frontend.python.terms import Term, scalar
from lanewise.ir.signature import ELEMENT_TYPES, like

_C_NAMES = {
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "longlong": "int64",
}
_C_NAMES |= {f"u{name}": f"u{element}" for name, element in _C_NAMES.items()}
_C_NAMES |= {"float": "float32", "double": "float64"}
_LENGTHS = range(1, 5)

VECTOR_NAMES: list[str] = []


def _vector(kind: Any, element: DType, emit: Emitter, *parts: Term) -> Term:
    items = [item for part in parts for item in (part if isinstance(part, tuple) else [part])]
    if len(items) != len(kind._fields):
        remedy = f"Give it {len(kind._fields)} in all, as numbers or shorter vectors."
        raise CompileError(f"`cuda.{kind.__name__}` cannot be made of {len(items)} numbers", remedy)
    return like(kind, (emit.converted(scalar(x, "a part of a vector"), element) for x in items))


for _element in ELEMENT_TYPES[1:]:
    for _length in _LENGTHS:
        VECTOR_NAMES.append(_name := f"{_element}x{_length}")
        intrinsic(f"cuda.{_name}")(
            partial(_vector, namedtuple(_name, list("xyzw"[:_length])), _element)
        )
for _alias, _name in _C_NAMES.items():
    for _length in _LENGTHS:
        VECTOR_NAMES.append(f"{_alias}{_length}")
        NAMED[f"cuda.{_alias}{_length}"] = NAMED[f"cuda.{_name}x{_length}"]

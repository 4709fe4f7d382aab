"""TTIR's types and constants."""

from __future__ import annotations

import re

import numpy as np

from lanewise.ir import tiles
from lanewise.ir.nodes import Value, constant
from lanewise.ir.tile_formats import dtype_of
from lanewise.ir.types import SCALARS, Type, shaped

_TENSOR = re.compile(r"tensor<((?:\d+x)*)(.*)>")


def read_type(text: str) -> Type | None:
    extents, name = tensor.groups() if (tensor := _TENSOR.fullmatch(text)) else ("", text)
    if name.startswith("!tt.ptr<!"):
        read_type(name[len("!tt.ptr<") : -1])
    if name.startswith(("!tt.ptr<", "!tt.tensordesc<")):
        tiles.pointer(name)
    shape = tuple(map(int, extents.split("x")[:-1]))
    return shaped(name, shape) if name in SCALARS and bool(shape) == bool(tensor) else None


def read_number(text: str, type: Type) -> Value:
    """A float is written in hexadecimal as its bits, or in just enough digits for its format."""
    if type.kind == "int":
        return constant(type, text == "true" if text in ("true", "false") else int(text))
    dtype = dtype_of(type)
    if text.startswith("0x"):
        return constant(type, float(np.array(int(text, 16), f"u{dtype.itemsize}").view(dtype)))
    return constant(type, float(np.array(float(text)).astype(dtype)))

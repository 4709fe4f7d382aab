"""Types of IR values. Integers have no sign: the op says how it reads them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

Kind = Literal["int", "float", "pointer"]


@dataclass(frozen=True, eq=False, slots=True)
class Type:
    """Types are interned, so `is` compares them."""

    name: str
    kind: Kind
    bits: int
    dtype: np.dtype[Any]
    """How NumPy holds one element."""
    shape: tuple[int, ...] = ()
    """Empty for a scalar. Pure ops act on each element of a short vector or a tile."""

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def lowest(self) -> int:
        """Integers are written as signed numbers, and truth values as 0 and 1."""
        return 0 if self.bits == 1 else -(1 << self.bits - 1)

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1

    def wrap(self, number: int) -> int:
        lowest = self.lowest
        return (number - lowest & (1 << self.bits) - 1) + lowest

    def __repr__(self) -> str:
        return "".join(f"{extent}x" for extent in self.shape) + self.name


BOOL = Type("i1", "int", 1, np.dtype(np.bool_))
I8, I16, I32, I64 = (Type(f"i{n}", "int", n, np.dtype(f"int{n}")) for n in (8, 16, 32, 64))
F32, F64 = (Type(f"f{n}", "float", n, np.dtype(f"float{n}")) for n in (32, 64))
# A pointer's type is its address space.
GLOBAL, SHARED, LOCAL, CONSTANT, GENERIC = (
    Type(space, "pointer", 64, np.dtype(np.int64))
    for space in ("global", "shared", "local", "constant", "generic")
)

SCALARS = {
    scalar.name: scalar
    for scalar in (BOOL, I8, I16, I32, I64, F32, F64, GLOBAL, SHARED, LOCAL, CONSTANT, GENERIC)
}


def integer(bits: int) -> Type:
    return SCALARS[f"i{bits}"]


@cache
def shaped(name: str, shape: tuple[int, ...]) -> Type:
    element = SCALARS[name]
    return Type(name, element.kind, element.bits, element.dtype, shape) if shape else element

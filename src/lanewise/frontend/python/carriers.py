"""Complex numbers and records as arguments, in tuples that a launch already knows how to pass.

A launch tells variants apart by a tuple's class, and so by a record's whole layout.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np


class Carrier(tuple[Any, ...]):
    """The two parts of a complex number, or one array."""

    __slots__ = ()

    @classmethod
    def _make(cls, items: Any) -> Carrier:
        return cls(items)


@cache
def _carrier_of(dtype: np.dtype[Any]) -> type[Carrier]:
    return type("Carrier", (Carrier,), {"__slots__": ()})


def carried(argument: Any) -> Any:
    """Takes a plain argument. A single record is a view, so the kernel's writes reach it."""
    if isinstance(argument, np.complexfloating):
        return Carrier((argument.real, argument.imag))
    if isinstance(argument, np.ndarray | np.void) and argument.dtype.names is not None:
        return _carrier_of(argument.dtype)([np.asanyarray(argument)])
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(map(carried, argument))
    return argument

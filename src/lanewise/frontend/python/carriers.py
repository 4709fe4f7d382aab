"""Complex numbers, records and enums as arguments, in tuples, which a launch knows how to pass.

A launch tells variants apart by a tuple's class, and so by a record's whole layout.
"""

from __future__ import annotations

from enum import Enum
from functools import cache
from typing import Any

import numpy as np

from lanewise.ir.signature import like


class Carrier(tuple[Any, ...]):
    """The two parts of a complex number, one array, or the value of an enum's member."""

    __slots__ = ()
    enum: type[Enum] | None = None

    @classmethod
    def _make(cls, items: Any) -> Carrier:
        return cls(items)


@cache
def _carrier_of(kind: np.dtype[Any] | type[Enum]) -> type[Carrier]:
    enum = kind if isinstance(kind, type) else None
    return type("Carrier", (Carrier,), {"__slots__": (), "enum": enum})


def carried(argument: Any, given: Any) -> Any:
    """Takes a plain argument, and what it was made of.

    A single record is a view, so the kernel's writes reach it.
    """
    if isinstance(argument, (np.ndarray, np.void)):
        is_record = argument.dtype.names is not None
        return _carrier_of(argument.dtype)([np.asanyarray(argument)]) if is_record else argument
    if isinstance(argument, np.complexfloating):
        return Carrier((argument.real, argument.imag))
    if isinstance(argument, tuple):
        return like(argument, map(carried, argument, getattr(given, "_value_", given)))
    return _carrier_of(type(given))([argument]) if isinstance(given, Enum) else argument

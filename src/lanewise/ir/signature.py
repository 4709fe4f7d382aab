"""How a launch's arguments become a kernel's parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
ELEMENT_TYPES = tuple(
    np.dtype(name) for name in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")
)
"""Those that the IR computes in as they are."""


@dataclass(frozen=True)
class ScalarArgument:
    """One parameter."""

    dtype: np.dtype[Any]


@dataclass(frozen=True)
class ArrayArgument:
    """A pointer parameter, then an i64 for each extent, then an i64 for each stride in bytes."""

    dtype: np.dtype[Any]
    ndim: int


@dataclass(frozen=True)
class TupleArgument:
    """The parameters of its items, in order."""

    items: tuple[Argument, ...]
    named: type | None = None
    """The class of a named tuple."""


@dataclass(frozen=True)
class NoneArgument:
    """No parameter."""


Argument = ScalarArgument | ArrayArgument | TupleArgument | NoneArgument


def parameters_of(argument: Any) -> list[Any]:
    """What an argument passes: an array stands for its pointer, and the rest are NumPy scalars."""
    if argument is None:
        return []
    if isinstance(argument, tuple):
        return [parameter for item in argument for parameter in parameters_of(item)]
    if isinstance(argument, np.ndarray):
        return [argument, *map(np.int64, argument.shape + argument.strides)]
    return [np.asarray(argument)[()]]


def like(original: tuple[Any, ...] | type, items: Iterable[T]) -> tuple[T, ...]:
    """A tuple with the field names of the original, if it has any."""
    made: tuple[T, ...] = getattr(original, "_make", tuple)(items)
    return made


def bytes_of(given: Any, address: Callable[[NDArray[Any]], int]) -> bytes:
    """What an entry receives for a scalar, an array, or a tuple of a struct's fields."""
    if isinstance(given, tuple):
        return b"".join(bytes_of(field, address) for field in given)
    return (np.uint64(address(given)) if isinstance(given, np.ndarray) else given).tobytes()


def address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])

"""Brings what users pass to plain NumPy arrays, NumPy scalars, tuples and None."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.ir.signature import (
    Argument,
    ArrayArgument,
    NoneArgument,
    ScalarArgument,
    TupleArgument,
    like,
)
from lanewise.runtime.arrays import DeviceArray
from lanewise.runtime.nvidia.borrowing import borrow, is_on_gpu, is_tensor
from lanewise.runtime.nvidia.memory import GpuMemory
from lanewise.runtime.torch_tensors import as_array, as_fleeting_array

_TAKEN_AS_THEY_ARE = frozenset({np.ndarray, int, float})


def plain(given: Any, name: str, number_type: np.dtype[Any] | None = None) -> Any:
    """Never copies an array. A Python number becomes `number_type`, if there is one."""
    match given:
        case None | np.generic() if not isinstance(given, str):
            return given
        case Enum():
            return plain(given.value, name, number_type)
        case int() | float():
            return _number(given, name, number_type)
        case complex():
            return (
                np.complex128(given)
                if number_type is None or number_type.kind != "c"
                else number_type.type(given)
            )
        case tuple():
            items = [plain(item, f"{name}[{n}]") for n, item in enumerate(given)]
            return like(given, items)
        case DeviceArray():
            return plain(given._elements, name)
        case np.ndarray() if given.dtype.isnative and not given.dtype.hasobject:
            return given if isinstance(given, GpuMemory) else np.asarray(given)
        case np.ndarray():
            remedy = "Convert it with `astype` to a numeric type in this machine's byte order."
            raise LaunchError(f"argument `{name}` is an array of {given.dtype}", remedy)
        case _ if is_on_gpu(given):
            return plain(borrow(given, name), name)
        case _ if hasattr(given, "__dlpack__"):
            try:
                return (as_array if is_tensor(given) else np.from_dlpack)(given)
            except (BufferError, RuntimeError, TypeError, ValueError) as error:
                raise LaunchError(f"argument `{name}` cannot be shared: {error}") from None
    raise LaunchError(
        f"argument `{name}` is a {type(given).__name__}",
        "Pass an array, a number or a tuple of those. `numpy.asarray` makes an array of a list.",
    )


def fleeting(given: Any) -> Any:
    """Like `plain`, but quicker, and only for the native launcher while the argument lives."""
    if type(given) in _TAKEN_AS_THEY_ARE:
        return given
    return as_fleeting_array(given) if is_tensor(given) and given.is_cpu else plain(given, "")


def _number(given: float, name: str, dtype: np.dtype[Any] | None) -> Any:
    if dtype is None:
        kind = "?" if isinstance(given, bool) else "f8" if isinstance(given, float) else "i8"
        dtype = np.dtype("u8" if kind == "i8" and given >= 2**63 else kind)
    if dtype.kind in "iu" and isinstance(given, float) and not given.is_integer():
        raise LaunchError(f"argument `{name}` must be {dtype}, not {given}", "Round it first.")
    try:
        with np.errstate(over="ignore"):
            return dtype.type(given)
    except OverflowError:
        problem = f"argument `{name}` does not fit in {dtype}"
        raise LaunchError(problem, "Pass a smaller number, or use a wider type.") from None


def type_of(argument: Any) -> Argument:
    if argument is None:
        return NoneArgument()
    if isinstance(argument, tuple):
        named = None if type(argument) is tuple else type(argument)
        return TupleArgument(tuple(map(type_of, argument)), named)
    if isinstance(argument, np.ndarray):
        return ArrayArgument(argument.dtype, argument.ndim)
    return ScalarArgument(argument.dtype)


def named_leaves(arguments: Sequence[Any], names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """The arrays and scalars among plain arguments, in the order of their launch facts."""
    for argument, name in zip(arguments, names, strict=True):
        if isinstance(argument, tuple):
            yield from named_leaves(argument, [f"{name}[{n}]" for n in range(len(argument))])
        elif argument is not None:
            yield name, argument

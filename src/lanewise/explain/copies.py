"""Copies of a launch's arrays, placed as they would be on a GPU."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.backend.gpu.code import WIDEST_ACCESS
from lanewise.ir.arithmetic import Array
from lanewise.ir.signature import address_of, like
from lanewise.runtime.nvidia.memory import GpuMemory

_ALLOCATION = 256


def copied(values: Sequence[Any]) -> list[Any]:
    """Arrays that overlap still do, and each keeps its alignment up to the widest access."""
    arrays = {id(x): x for x in _arrays(values) if x.size}
    copies = {}
    for low, high, members in _overlapping({n: byte_bounds(x) for n, x in arrays.items()}):
        room = np.zeros(high - low + 2 * _ALLOCATION, np.uint8)
        start = -address_of(room) % _ALLOCATION + low % WIDEST_ACCESS
        ctypes.memmove(address_of(room) + start, low, high - low)
        for n in members:
            array, first = arrays[n], start + address_of(arrays[n]) - low
            copies[n] = np.ndarray(array.shape, array.dtype, room, first, array.strides)
    return [_mapped(value, lambda array: copies.get(id(array), array)) for value in values]


def padded(value: Any) -> Any:
    """The bytes of a copy, up to the next multiple of the widest access. Code may read that far."""

    def pad(array: Array) -> Array:
        if not array.size or min(array.strides, default=0) < 0:
            return array
        assert isinstance(array.base, np.ndarray)
        low, high = byte_bounds(array)
        return array.base[low - address_of(array.base) :][: high - low + -high % WIDEST_ACCESS]

    return _mapped(value, pad)


def is_on_host(values: Sequence[Any]) -> bool:
    return not any(isinstance(array, GpuMemory) for array in _arrays(values))


def _arrays(values: Sequence[Any]) -> Iterator[Array]:
    for value in values:
        if isinstance(value, tuple):
            yield from _arrays(value)
        elif isinstance(value, np.ndarray):
            yield value


def _mapped(value: Any, change: Callable[[Array], Array]) -> Any:
    if isinstance(value, tuple):
        return like(value, (_mapped(item, change) for item in value))
    return change(value) if isinstance(value, np.ndarray) else value


def _overlapping(spans: dict[int, tuple[int, int]]) -> list[tuple[int, int, list[int]]]:
    groups: list[tuple[int, int, list[int]]] = []
    for n in sorted(spans, key=spans.__getitem__):
        (low, high), members = spans[n], [n]
        if groups and low < groups[-1][1]:
            low, end, earlier = groups.pop()
            high, members = max(high, end), earlier + members
        groups.append((low, high, members))
    return groups

"""Copies of a launch's arrays, placed as they would be on a GPU."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.backend.gpu.code import WIDEST_ACCESS
from lanewise.runtime.gpu_targets import address_of

_ALLOCATION = 256


class Copy(NamedTuple):
    value: Any
    passed: Any
    """The same memory, up to the next multiple of the widest access. Code may read that far."""


def copied(parameters: Sequence[Any]) -> list[Copy]:
    """Arrays that overlap still do, and each keeps its alignment up to the widest access."""
    copies = [Copy(x, x) for x in parameters]
    arrays = {n: x for n, x in enumerate(parameters) if isinstance(x, np.ndarray) and x.size}
    for low, high, members in _overlapping({n: byte_bounds(x) for n, x in arrays.items()}):
        room = np.zeros(high - low + 2 * _ALLOCATION, np.uint8)
        start = -address_of(room) % _ALLOCATION + low % WIDEST_ACCESS
        ctypes.memmove(address_of(room) + start, low, high - low)
        for n in members:
            array = arrays[n]
            first, end = (start + x - low for x in (address_of(array), byte_bounds(array)[1]))
            value = np.ndarray(array.shape, array.dtype, room, first, array.strides)
            padded = room[first : end + -(address_of(room) + end) % WIDEST_ACCESS]
            copies[n] = Copy(value, padded if min(array.strides, default=0) >= 0 else value)
    return copies


def _overlapping(spans: dict[int, tuple[int, int]]) -> list[tuple[int, int, list[int]]]:
    groups: list[tuple[int, int, list[int]]] = []
    for n in sorted(spans, key=spans.__getitem__):
        (low, high), members = spans[n], [n]
        if groups and low < groups[-1][1]:
            low, end, earlier = groups.pop()
            high, members = max(high, end), earlier + members
        groups.append((low, high, members))
    return groups

"""The interpreter's memory: a pointer is an allocation's number and an offset into it."""

from __future__ import annotations

import ctypes
from collections.abc import Hashable

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.ir.arithmetic import Array
from lanewise.ir.signature import address_of
from lanewise.ir.types import Type

_OFFSET_BITS = 40
_POISON = 0xCD


class Memory:
    def __init__(self) -> None:
        self._allocations: list[Array] = [np.empty(0, np.uint8)]
        self._pointers: dict[Hashable, int] = {}

    def _add(self, owner: Hashable, contents: Array, start: int = 0) -> None:
        self._pointers[owner] = (len(self._allocations) << _OFFSET_BITS) + start
        self._allocations.append(contents)

    def of_array(self, array: Array) -> int:
        """A pointer to the array's first element. Accesses go to the array's own bytes."""
        if id(array) not in self._pointers:
            low, high = byte_bounds(array)
            contents = np.ctypeslib.as_array((ctypes.c_uint8 * (high - low)).from_address(low))
            self._add(id(array), contents, address_of(array) - low)
        return self._pointers[id(array)]

    def allocate(self, owner: Hashable, size: int, data: bytes | None) -> int:
        if owner not in self._pointers:
            fresh = np.full(size, _POISON, np.uint8)
            self._add(owner, fresh if data is None else np.frombuffer(data, np.uint8))
        return self._pointers[owner]

    def cell(self, pointer: int, type: Type) -> Array:
        """A one-element view of the bytes at the pointer."""
        number, offset = divmod(int(pointer), 1 << _OFFSET_BITS)
        cell = self._allocations[number][offset : offset + type.size]
        if cell.size != type.size:
            raise IndexError(f"an access that no check guards is outside allocation {number}")
        return cell.view(type.dtype)

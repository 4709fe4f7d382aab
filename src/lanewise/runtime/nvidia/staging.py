"""Host arrays on a GPU for one launch.

Arrays that overlap share one copy of all the bytes that they span, so strides and aliasing are as
they were, and so is each address modulo the widest access.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lanewise.backend.gpu.code import WIDEST_ACCESS
from lanewise.ir.arithmetic import Array
from lanewise.runtime.gpu_targets import address_of
from lanewise.runtime.nvidia.driver import Gpu
from lanewise.runtime.nvidia.memory import array_at, copy_bytes, is_dense, span_of


class Staging:
    def __init__(self, arrays: Sequence[Array], gpu: Gpu, stream: Any) -> None:
        self._stream = stream
        self._buffers: list[Any] = []
        self._shifts: dict[int, int] = {}
        self._downloads: list[tuple[Array, Array, Array]] = []
        for group in _overlapping(arrays):
            span = span_of(group)
            buffer = gpu.device.allocate(len(span) + WIDEST_ACCESS, stream=stream)
            start = int(buffer.handle) + span.start % WIDEST_ACCESS
            copy_bytes(start, span.start, len(span), stream)
            self._buffers.append(buffer)
            self._shifts.update(dict.fromkeys(map(id, group), start - span.start))

    def address(self, array: Array) -> int:
        return address_of(array) + self._shifts[id(array)] if array.size else 0

    def start_copying_back(self, array: Array) -> None:
        """The bytes between a sparse array's elements are not ours to write."""
        span = span_of([array])
        target = span.start
        if span and not is_dense(array):
            spare = np.empty(len(span), np.uint8)
            target = address_of(spare)
            landed = array_at(target + address_of(array) - span.start, array)
            self._downloads.append((array, landed, spare))
        copy_bytes(target, span.start + self._shifts.get(id(array), 0), len(span), self._stream)

    def finish(self) -> None:
        """Once the stream has been waited for."""
        for array, landed, _ in self._downloads:
            array[...] = landed
        for buffer in self._buffers:
            buffer.close()


def _overlapping(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    group: list[Array] = []
    for array in sorted((x for x in arrays if x.size), key=lambda x: span_of([x]).start):
        if group and span_of([array]).start >= span_of(group).stop:
            yield group
            group = []
        group.append(array)
    if group:
        yield group

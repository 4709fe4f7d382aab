"""Host arrays on a GPU for one launch.

Arrays that overlap share one copy of all the bytes that they span, so strides and aliasing are as
they were, and so is each address modulo the widest access.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lanewise.backend.gpu.code import WIDEST_ACCESS
from lanewise.errors import KernelError
from lanewise.ir.arithmetic import Array
from lanewise.ir.signature import address_of
from lanewise.runtime.nvidia.driver import Gpu
from lanewise.runtime.nvidia.memory import GpuMemory, array_at, download, is_dense, span_of, upload


class Staging:
    def __init__(self, arrays: Sequence[Array], gpu: Gpu, stream: Any) -> None:
        self._gpu, self._stream = gpu, stream
        self._buffers: list[Any] = []
        self._shifts: dict[int, int] = {}
        for group in _overlapping(arrays):
            span = span_of(group)
            buffer = gpu.allocate(len(span) + WIDEST_ACCESS, stream)
            start = int(buffer.handle) + span.start % WIDEST_ACCESS
            upload(start, span.start, len(span), stream)
            self._buffers.append(buffer)
            self._shifts.update(dict.fromkeys(map(id, group), start - span.start))

    def address(self, array: Array) -> int:
        """On the GPU, of any array of the launch."""
        if isinstance(array, GpuMemory):
            return address_of(array)
        return address_of(array) + self._shifts[id(array)] if array.size else 0

    def copy_back(self, arrays: Sequence[Array]) -> None:
        """Waits for the stream. As on the CPU, the results of a kernel that faulted are kept."""
        sparse = [x for array in arrays if array.size and (x := self._download(array))]
        try:
            self._gpu.wait(self._stream)
        except KernelError as fault:
            if fault.location is None:
                sparse.clear()
            raise
        finally:
            for array, landed, _ in sparse:
                array[...] = landed
        for buffer in self._buffers:
            buffer.close(self._stream)

    def _download(self, array: Array) -> tuple[Array, Array, Array] | None:
        """The bytes between a sparse array's elements are not ours to write."""
        span = span_of([array])
        source = span.start + self._shifts[id(array)]
        if is_dense(array):
            download(span.start, source, len(span), self._stream)
            return None
        spare = np.empty(len(span), np.uint8)
        download(address_of(spare), source, len(span), self._stream)
        return array, array_at(address_of(spare) + address_of(array) - span.start, array), spare


def _overlapping(arrays: Sequence[Array]) -> Iterator[list[Array]]:
    group: list[Array] = []
    for array in sorted((x for x in arrays if x.size), key=lambda x: span_of([x]).start):
        if group and span_of([array]).start >= span_of(group).stop:
            yield group
            group = []
        group.append(array)
    if group:
        yield group

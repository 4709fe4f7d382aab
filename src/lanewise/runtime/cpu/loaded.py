"""A variant's machine code in this process, and the Python side of its prints and faults."""

from __future__ import annotations

import struct
from functools import cached_property

from lanewise.analysis.intervals import MAX_SHARED_BYTES
from lanewise.backend.cpu import CpuCode
from lanewise.backend.llvm import host
from lanewise.errors import Dim3, KernelError
from lanewise.ir import ops
from lanewise.ir.nodes import Op, coordinates
from lanewise.runtime.options import MAX_THREADS


class Loaded:
    def __init__(self, code: CpuCode, block: Dim3) -> None:
        self.code, self.block = code, block
        self._library = host.load(code.binary, [code.entry])

    @cached_property
    def record(self) -> bytes:
        """A `Code` record."""
        code = self.code
        room = MAX_SHARED_BYTES - code.resources.shared_bytes
        threads = 1 if code.serial else MAX_THREADS
        return struct.pack("4q", self._library[code.entry], code.scratch_bytes, room, threads)

    def report(self, words: bytes) -> None:
        site = self.code.sites[struct.unpack_from("q", words)[0]]
        if site.opcode is not ops.PRINT:
            raise self._fault(site, *struct.unpack_from("7q", words, 8))
        cells = enumerate((operand.type.dtype.char for operand in site.operands), 1)
        numbers = [struct.unpack_from(code, words, 8 * place)[0] for place, code in cells]
        print(ops.printed(site.attribute, numbers), end="")

    def _fault(self, site: Op, block: int, thread: int, *details: int) -> KernelError:
        index, extent, x, y, z = details
        where = site.location, coordinates(block, (x, y, z)), coordinates(thread, self.block)
        if site.opcode is ops.CHECK:
            return KernelError.out_of_bounds(site.attribute, index, extent, *where)
        return KernelError.in_thread(site.attribute, *where)

"""A variant's machine code in this process, and the Python side of what its launches report."""

from __future__ import annotations

import ctypes
import struct
from typing import Any

from lanewise.analysis.intervals import MAX_SHARED_BYTES
from lanewise.backend.cpu import CpuCode
from lanewise.backend.cpu.code import MachineCode
from lanewise.backend.cpu.hot import HotCode, compile_hot
from lanewise.backend.cpu.hot.samples import Launch
from lanewise.backend.llvm import host
from lanewise.errors import Dim3, KernelError
from lanewise.ir import ops
from lanewise.ir.nodes import Op, coordinates
from lanewise.runtime.cpu.records import HOT, Code
from lanewise.runtime.options import MAX_THREADS
from lanewise.runtime.variants import compiling

FIRST_FUEL = 1 << 16
"""The ops that a launch runs on the calling thread alone."""
# A later poll comes after about a tenth of a millisecond of work.
POLLS_UNTIL_HOT = 3
POLLS_BETWEEN_REVIEWS = 64
_MAX_HOT_COMPILATIONS = 4
_MAX_BRIEF_POLLS = 256
_TYPICAL_TEXT = 150_000
"""In bytes of LLVM IR. A longer kernel must run much longer to repay its hot code."""


class Loaded:
    def __init__(self, code: CpuCode, block: Dim3) -> None:
        self.code, self.block = code, block
        self.hot: HotCode | None = None
        self.record = bytearray(8 * len(Code))
        """A `Code` record."""
        self._fields = memoryview(self.record).cast("q")
        self._libraries: list[Any] = []
        """Another thread may still be running code that has been replaced."""
        self.launches: list[Launch] = []
        self._install(code.general)
        self._fields[Code.GENERAL] = self._fields[Code.ENTRY]
        self._fields[Code.MAX_SHARED_BYTES] = MAX_SHARED_BYTES - code.resources.shared_bytes
        self._fields[Code.MAX_THREADS] = 1 if code.serial else MAX_THREADS
        length = len(code.general.llvm_ir) / _TYPICAL_TEXT
        self._fields[Code.POLLS_LEFT] = POLLS_UNTIL_HOT * max(int(length) ** 3, 1)
        self._fields[Code.FIRST_FUEL] = FIRST_FUEL
        # Blocks that wait for earlier ones run best in one order.
        self._fields[Code.MAX_BRIEF_POLLS] = 0 if code.resumable else _MAX_BRIEF_POLLS

    def _install(self, code: MachineCode) -> None:
        library, fields = host.load(code.binary, [code.entry]), self._fields
        self._libraries.append(library)
        fields[Code.SCRATCH_BYTES] = max(fields[Code.SCRATCH_BYTES], code.scratch_bytes)
        fields[Code.ENTRY] = library[code.entry]

    def report(self, words: bytes) -> None:
        (number,) = struct.unpack_from("q", words)
        if number == HOT:
            self._heat(self._launch(*struct.unpack_from("5q", words, 8)))
            return
        site = self.code.sites[number]
        if site.opcode is not ops.PRINT:
            raise self._fault(site, *struct.unpack_from("7q", words, 8))
        cells = enumerate((operand.type.dtype.char for operand in site.operands), 1)
        numbers = [struct.unpack_from(code, words, 8 * place)[0] for place, code in cells]
        print(ops.printed(site.attribute, numbers), end="")

    def _launch(self, parameters: int, x: int, y: int, z: int, shared_bytes: int) -> Launch:
        used = (op for op in self.code.source.body.walk() if op.opcode is ops.PARAM)
        count = max((op.attribute.position + 1 for op in used), default=0)
        return Launch(ctypes.string_at(parameters, 8 * count), (x, y, z), shared_bytes)

    def _heat(self, launch: Launch) -> None:
        """Code that replaces hot code must suit the earlier launches too."""
        self._fields[Code.POLLS_LEFT] = POLLS_BETWEEN_REVIEWS
        with compiling(None):
            if len(self.launches) == _MAX_HOT_COMPILATIONS:
                self._fields[Code.POLLS_LEFT] = ops.FOREVER
            elif self.hot is None or not self.hot.suits(launch):
                self.launches.append(launch)
                self.hot = compile_hot(self.code, self.launches)
                self._install(self.hot.machine_code)

    def _fault(self, site: Op, block: int, thread: int, *details: int) -> KernelError:
        index, extent, x, y, z = details
        where = site.location, coordinates(block, (x, y, z)), coordinates(thread, self.block)
        if site.opcode is ops.CHECK:
            return KernelError.out_of_bounds(site.attribute, index, extent, *where)
        return KernelError.in_thread(site.attribute, *where)

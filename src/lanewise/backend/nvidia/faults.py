"""How a thread reports a failed check or a trap.

The module has a variable that the launcher may point at a record in host memory. The first thread
to fault fills the record, and each one that faults ends, which leaves the context usable. With no
record the thread executes `trap`.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.backend.gpu.code import FAULT_POINTER
from lanewise.backend.llvm.writer import Function, Operand, i64


def report_fault(f: Function, details: Sequence[Operand], others_may_hang: bool) -> None:
    pointer = f"@{FAULT_POINTER}"
    text = f"{pointer} = addrspace(1) externally_initialized global i64 0, align 8"
    f.module.declarations[pointer] = text
    address = f.value("i64", f"load i64, ptr addrspace(1) {pointer}, align 8")
    with f.when(f.compare("ne", address, 0)):
        record = f.cast("inttoptr", address, "ptr addrspace(1)")
        taken = f.value("i64", f'atomicrmw xchg {record}, {i64(1)} syncscope("device") monotonic')
        with f.when(f.compare("eq", taken, 0)):
            places = (f"{name}.{axis}" for name in ("ctaid", "tid") for axis in "xyz")
            where = (f.call("i32", f"llvm.nvvm.read.ptx.sreg.{place}") for place in places)
            for position, word in enumerate([*details, *where], 1):
                cell = f.value(record.element, f"getelementptr i64, {record}, {i64(position)}")
                f.do(f"store {f.resize(word, 'i64')}, {cell}, align 8")
            f.call("void", "llvm.nvvm.membar.sys")
            if others_may_hang:
                f.call("void", "llvm.trap")
        f.return_early()
    f.call("void", "llvm.trap")
    f.do("unreachable")

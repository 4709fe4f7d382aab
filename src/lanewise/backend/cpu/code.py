"""From a kernel that lockstep can run to machine code."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.analysis.uniformity import SingleLane, Uniformity
from lanewise.backend.cpu.blocks import emit_blocks
from lanewise.backend.cpu.frame import Frame
from lanewise.backend.cpu.local_memory import place_local_memory
from lanewise.backend.llvm import host
from lanewise.backend.llvm.host import Effort, Processor
from lanewise.backend.llvm.writer import symbol
from lanewise.backend.math import expand_math
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op
from lanewise.passes import tidy


@dataclass(frozen=True)
class MachineCode:
    llvm_ir: str
    processor: Processor
    effort: Effort
    binary: bytes
    entry: str
    scratch_bytes: int

    def assembly(self) -> str:
        return host.assembly(self.llvm_ir, self.processor, self.effort)


def generate(
    kernel: Kernel,
    processor: Processor,
    effort: Effort,
    sites: list[Op],
    spreads: Uniformity | None = None,
) -> MachineCode:
    """Lowers the kernel in place, and adds the ops that report to the runtime to `sites`."""
    has_math = any(op.opcode is ops.MATH for op in kernel.body.walk())
    if has_math:
        expand_math(kernel)
    if place_local_memory(kernel) or has_math:
        tidy(kernel)
        spreads = None
    # The prefix keeps a kernel called `memset` or `floor` from standing in for C's.
    entry = f"lanewise_{symbol(kernel.name)}"
    frame = Frame(kernel, entry, processor, effort, sites)
    emit_blocks(frame, spreads or (Uniformity if kernel.warp_size > 1 else SingleLane)(kernel))
    scratch_bytes = frame.finish()
    text = str(frame.f.module)
    binary = host.object_code(text, processor, effort)
    return MachineCode(text, processor, effort, binary, entry, scratch_bytes)

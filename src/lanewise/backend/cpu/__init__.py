"""The CPU back end: a block runs on one thread, and a warp is a vector."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.analysis.lockstep import obstacle_to_lockstep, polling_loops
from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.cpu.blocks import emit_blocks
from lanewise.backend.cpu.frame import Frame
from lanewise.backend.cpu.local_memory import place_local_memory
from lanewise.backend.llvm import host
from lanewise.backend.llvm.writer import symbol
from lanewise.backend.math import expand_math
from lanewise.backend.resources import Resources, allocated_bytes
from lanewise.backend.resumable import make_resumable
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op
from lanewise.ir.types import LOCAL, SHARED
from lanewise.passes import tidy

_LLVM_LEVEL = 2


@dataclass(frozen=True)
class CpuCode:
    llvm_ir: str
    binary: bytes
    entry: str
    resources: Resources
    scratch_bytes: int
    sites: list[Op]
    serial: bool
    """The blocks must run in order, on the calling thread."""

    def assembly(self) -> str:
        return host.assembly(self.llvm_ir, _LLVM_LEVEL)


def compile_for_cpu(kernel: Kernel) -> CpuCode:
    """Takes a tidy kernel, and lowers it in place."""
    resources = Resources(
        None, allocated_bytes(kernel, LOCAL), None, allocated_bytes(kernel, SHARED), None
    )
    opcodes = {op.opcode for op in kernel.body.walk()}
    # Lanes give up on a poller once their block stands still, which must not mean a slow neighbour.
    serial = ops.PRINT in opcodes or (ops.ACTIVEMASK in opcodes and bool(polling_loops(kernel)))
    spreads = Uniformity(kernel)
    obstacle = obstacle_to_lockstep(kernel, spreads)
    if obstacle:
        message = f"{obstacle.reason}, so the kernel runs in slower, resumable steps"
        kernel.remark(obstacle.op.location, "resumable", message, fixed=False)
        make_resumable(kernel)
    if ops.MATH in opcodes:
        expand_math(kernel)
    if place_local_memory(kernel) or ops.MATH in opcodes:
        tidy(kernel)
        spreads = Uniformity(kernel)

    # The prefix keeps a kernel called `memset` or `floor` from standing in for C's.
    entry = f"lanewise_{symbol(kernel.name)}"
    frame = Frame(kernel, entry)
    emit_blocks(frame, spreads)
    scratch_bytes = frame.finish()
    text = str(frame.f.module)
    binary = host.object_code(text, _LLVM_LEVEL)
    return CpuCode(text, binary, entry, resources, scratch_bytes, frame.sites, serial)

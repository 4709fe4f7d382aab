"""From a kernel that lockstep can run to machine code."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.backend.cpu.blocks import emit_blocks
from lanewise.backend.cpu.frame import Frame, Plan
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.backend.cpu.local_memory import place_local_memory
from lanewise.backend.llvm import host
from lanewise.backend.llvm.host import Effort
from lanewise.backend.llvm.writer import symbol
from lanewise.backend.math import expand_math
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op
from lanewise.passes import tidy

# In bytes of LLVM IR. Past the first, LLVM's time is no longer linear unless it optimizes nothing.
# Its stack frames are then up to a seventh of the text, and a thread's stack has 8 MiB.
_MAX_QUICK_TEXT = 400_000
_MAX_TEXT = 40_000_000


@dataclass(frozen=True)
class MachineCode:
    llvm_ir: str
    plan: Plan
    binary: bytes
    entry: str
    scratch_bytes: int

    def assembly(self) -> str:
        return host.assembly(self.llvm_ir, self.plan.processor, self.plan.effort)


def lower(kernel: Kernel) -> bool:
    """Leaves only ops that the emitters know."""
    has_math = any(op.opcode is ops.MATH for op in kernel.body.walk())
    if has_math:
        expand_math(kernel)
    changed = place_local_memory(kernel) or has_math
    if changed:
        tidy(kernel)
    return changed


def generate(known: KnownOnCpu, plan: Plan, sites: list[Op]) -> MachineCode:
    """Adds the ops that report to the runtime to `sites`."""
    # The prefix keeps a kernel called `memset` or `floor` from standing in for C's.
    entry = f"lanewise_{symbol(known.kernel.name)}"
    frame = Frame(known, entry, plan, sites)
    emit_blocks(frame, known.uniformity)
    scratch_bytes = frame.finish()
    text = str(frame.f.module)
    if len(text) > _MAX_TEXT:
        raise CompileError("the kernel is too long for the CPU", "Split it, or unroll it less.")
    if plan.effort is Effort.QUICK and len(text) > _MAX_QUICK_TEXT:
        plan = plan._replace(effort=Effort.NONE)
    binary = host.object_code(text, plan.processor, plan.effort)
    return MachineCode(text, plan, binary, entry, scratch_bytes)

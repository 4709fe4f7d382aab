"""From a kernel that lockstep can run to machine code."""

from __future__ import annotations

import re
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
_MAX_QUICK_TEXT = 400_000
_MAX_TEXT = 40_000_000
# Each value may then have a place of its own on the stack, of which a thread has 8 MiB.
MAX_FRAME_BYTES = 6 << 20
_X86_PROLOGUE = re.compile(rb"(?s)\x48\x83\xe4[\xc0\xe0]\x48\x81\xec(....)")
"""`and rsp, -alignment` and `sub rsp, size`. LLVM tells a frame's size in no other way."""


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
        raise _too_long()
    if plan.effort is Effort.QUICK and len(text) > _MAX_QUICK_TEXT:
        plan = plan._replace(effort=Effort.NONE)
    binary = host.object_code(text, plan.processor, plan.effort)
    if any(int.from_bytes(x, "little") > MAX_FRAME_BYTES for x in _X86_PROLOGUE.findall(binary)):
        raise _too_long()
    return MachineCode(text, plan, binary, entry, scratch_bytes)


def _too_long() -> CompileError:
    return CompileError("the kernel is too long for the CPU", "Split it, or unroll it less.")

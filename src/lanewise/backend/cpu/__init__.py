"""The CPU back end: a block runs on one thread, and a warp is a vector.

A kernel is first compiled quickly, into general code that can run any block. If it turns out to
run for long, `hot` compiles it again for the blocks that it mostly has.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from lanewise.analysis.lockstep import obstacle_to_lockstep, polling_loops
from lanewise.backend.cpu.code import MachineCode, generate, lower
from lanewise.backend.cpu.frame import Plan
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.backend.cpu.opcodes import ASSUME
from lanewise.backend.llvm import host
from lanewise.backend.llvm.host import Effort, Processor
from lanewise.backend.resources import Resources, allocated_bytes
from lanewise.backend.resumable import make_resumable
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.types import LOCAL, SHARED


@dataclass(frozen=True)
class CpuCode:
    general: MachineCode
    resources: Resources
    sites: list[Op]
    """The ops that report to the runtime. The first stands for the call for hot code."""
    serial: bool
    """The blocks must run in order, on the calling thread."""
    resumable: bool
    source: Kernel
    """What the general code was made from."""

    @property
    def binary(self) -> bytes:
        return self.general.binary

    @property
    def entry(self) -> str:
        return self.general.entry

    def assembly(self) -> str:
        return self.general.assembly()


def compile_for_cpu(kernel: Kernel, processor: Processor | None = None) -> CpuCode:
    """Takes a tidy kernel, and lowers it in place."""
    resources = Resources(
        None, allocated_bytes(kernel, LOCAL), None, allocated_bytes(kernel, SHARED), None
    )
    opcodes = {op.opcode for op in kernel.body.walk()}
    # Lanes give up on a poller once their block stands still, which must not mean a slow neighbour.
    serial = ops.PRINT in opcodes or (ops.ACTIVEMASK in opcodes and bool(polling_loops(kernel)))
    known = KnownOnCpu(kernel)
    obstacle = obstacle_to_lockstep(kernel, known.uniformity)
    if obstacle:
        message = f"{obstacle.reason}, so the kernel runs in slower, resumable steps"
        kernel.remark(obstacle.op.location, "resumable", message, fixed=False)
        make_resumable(kernel)
    source, sites = copy_of(kernel), [Op(ASSUME, ())]
    plan = Plan(processor or host.this_processor(), Effort.QUICK)
    if lower(kernel) or obstacle:
        known = KnownOnCpu(kernel)
    general = generate(known, plan, sites)
    return CpuCode(general, resources, sites, serial, bool(obstacle), source)


def copy_of(kernel: Kernel) -> Kernel:
    builder, renamed = Builder(), dict[Value, Value]()
    for op in kernel.body.ops:
        builder.copy(op, renamed)
    return replace(kernel, body=builder.region, remarks=set())

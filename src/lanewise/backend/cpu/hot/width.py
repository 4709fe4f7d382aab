"""Chooses how many threads run in lockstep, where the kernel cannot tell."""

from __future__ import annotations

from lanewise.backend.cpu.hot.samples import Samples
from lanewise.backend.llvm.host import Processor
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import I32
from lanewise.passes import tidy
from lanewise.passes.editing import rewrite


def choose_width(kernel: Kernel, processor: Processor, samples: Samples) -> int:
    if any(op.opcode in (ops.PRINT, ops.TRACE) for op in kernel.body.walk()):
        return kernel.warp_size
    traits = (op.opcode.traits for op in kernel.body.walk())
    if any(x & Trait.CONVERGENT and not x & Trait.WAITS_FOR_BLOCK for x in traits):
        return kernel.warp_size
    return kernel.warp_size


def set_width(kernel: Kernel, width: int) -> None:
    """From here on, the kernel's warps are the threads that run in lockstep."""

    def from_thread_index(builder: Builder, op: Op) -> bool:
        thread = constant(I32, 0)
        for axis in 2, 1, 0:
            thread = builder.value(ops.MUL, thread, constant(I32, kernel.block[axis]))
            thread = builder.value(ops.ADD, thread, builder.value(ops.THREAD_IDX, attribute=axis))
        opcode = ops.FLOORMOD if op.opcode is ops.LANE_ID else ops.FLOORDIV
        builder.define(op.results, [builder.value(opcode, thread, constant(I32, kernel.warp_size))])
        return True

    if width != kernel.warp_size:
        changed = [rewrite(kernel.body, x, from_thread_index) for x in (ops.LANE_ID, ops.WARP_ID)]
        kernel.warp_size = width
        if any(changed):
            tidy(kernel)

"""The NVIDIA back end: PTX from LLVM, and a cubin from ptxas."""

from __future__ import annotations

from lanewise.backend.gpu.code import GpuCode, GpuOptions
from lanewise.backend.gpu.machine import LEVEL, machine
from lanewise.backend.gpu.thread import write_kernel
from lanewise.backend.llvm import pipeline
from lanewise.backend.nvidia import toolkit
from lanewise.backend.nvidia.architectures import ARCHITECTURES
from lanewise.backend.nvidia.instructions import Nvidia
from lanewise.backend.resources import Resources
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel

__all__ = ["ARCHITECTURES", "compile_for_nvidia"]

# libdevice reads this flag, and would otherwise take approximate square roots.
_EXACT_ROOTS = '!llvm.module.flags = !{!1}\n!1 = !{i32 4, !"nvvm-reflect-prec-sqrt", i32 1}\n'


def compile_for_nvidia(kernel: Kernel, target: str, options: GpuOptions) -> GpuCode:
    """Takes a tidy kernel, and lowers it in place.

    Unless told otherwise, LLVM writes the lowest version of PTX that has the target.
    """
    architecture, generator = ARCHITECTURES[target], machine("nvptx64-nvidia-cuda", target)
    text, entry, parameters, sites = write_kernel(Nvidia(target, kernel, options))
    with pipeline.parsed(text + _EXACT_ROOTS, generator) as (module, context):
        if any(op.opcode is ops.MATH for op in kernel.body.walk()):
            toolkit.link_libdevice(module, context)
        pipeline.optimize(module, generator, LEVEL, unroll=True)
        llvm_ir, ptx = str(module), str(generator.emit_assembly(module))
    cubin, registers, stack, spills, shared = toolkit.assemble(ptx, target, entry)
    resident = architecture.resident_blocks(kernel.warps, registers, shared) * kernel.warps
    resources = Resources(registers, stack, spills, shared, resident / architecture.warps)
    return GpuCode(target, llvm_ir, ptx, cubin, entry, parameters, resources, sites)

"""The NVIDIA back end: PTX from LLVM, and a cubin from ptxas."""

from __future__ import annotations

from lanewise.backend.gpu.code import GpuCode, GpuOptions
from lanewise.backend.gpu.machine import LEVEL, generating, machine
from lanewise.backend.gpu.thread import write_kernel
from lanewise.backend.llvm import pipeline
from lanewise.backend.nvidia import toolkit
from lanewise.backend.nvidia.architectures import ARCHITECTURES
from lanewise.backend.nvidia.instructions import Nvidia
from lanewise.backend.nvidia.registers import assemble_within_a_step
from lanewise.backend.nvidia.touch_ups import touched_up
from lanewise.cache import cached
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel

__all__ = ["ARCHITECTURES", "compile_for_nvidia"]

# libdevice reads this flag, and would otherwise take approximate square roots.
_EXACT_ROOTS = '!llvm.module.flags = !{!100}\n!100 = !{i32 4, !"nvvm-reflect-prec-sqrt", i32 1}\n'


def compile_for_nvidia(kernel: Kernel, target: str, options: GpuOptions) -> GpuCode:
    """Takes a tidy kernel, and lowers it in place.

    Unless told otherwise, LLVM writes the lowest version of PTX that has the target.
    """
    generator = machine("nvptx64-nvidia-cuda", target)
    text, interface = write_kernel(Nvidia(target, kernel, options))
    opcodes = {op.opcode for op in kernel.body.walk()}

    def generate() -> tuple[str, str]:
        with pipeline.parsed(text + _EXACT_ROOTS, generator) as (module, context):
            if ops.MATH in opcodes:
                toolkit.link_libdevice(module, context)
            pipeline.optimize(module, generator, LEVEL, unroll=False)
            with generating():
                return str(module), str(generator.emit_assembly(module))

    llvm_ir, ptx = cached((text, target, toolkit.version()), generate)
    ptx = touched_up(ptx, has_verbatim=not opcodes.isdisjoint(ops.VERBATIM))
    ptx, (cubin, resources) = assemble_within_a_step(ptx, target, interface.entry, kernel.block)
    return GpuCode(target, ptx, cubin, resources, interface, llvm_ir)

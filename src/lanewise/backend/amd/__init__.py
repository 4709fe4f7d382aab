"""The AMD back end: assembly and a relocatable ELF object, both from LLVM."""

from __future__ import annotations

import re

from lanewise.backend.amd.architectures import ARCHITECTURES
from lanewise.backend.amd.instructions import Amd
from lanewise.backend.gpu.code import GpuCode, GpuOptions
from lanewise.backend.gpu.machine import LEVEL, machine
from lanewise.backend.gpu.thread import write_kernel
from lanewise.backend.llvm import pipeline
from lanewise.backend.resources import Resources
from lanewise.ir.nodes import Kernel

__all__ = ["ARCHITECTURES", "compile_for_amd"]

_CODE_OBJECT = '!llvm.module.flags = !{!1}\n!1 = !{i32 1, !"amdhsa_code_object_version", i32 500}\n'


def compile_for_amd(kernel: Kernel, target: str, options: GpuOptions) -> GpuCode:
    """Takes a tidy kernel, and lowers it in place."""
    architecture, generator = ARCHITECTURES[target], machine("amdgcn-amd-amdhsa", target)
    generator.set_asm_verbosity(True)
    text, entry, parameters, sites = write_kernel(Amd(target, kernel, options))
    with pipeline.parsed(text + _CODE_OBJECT, generator) as (module, _):
        pipeline.optimize(module, generator, LEVEL, unroll=True)
        llvm_ir = str(module)
        # Generating code changes a module, and doing so twice aborts the process.
        with module.clone() as twin:
            binary = bytes(generator.emit_object(twin))
        asm = str(generator.emit_assembly(module))

    def figure(name: str) -> int:
        return int(re.findall(rf"{re.escape(name)}: +(\d+)", asm)[0])

    resources = Resources(
        registers=figure(".vgpr_count"),
        stack_bytes=figure(".private_segment_fixed_size"),
        spill_bytes=4 * figure(".vgpr_spill_count"),
        shared_bytes=figure(".group_segment_fixed_size"),
        occupancy=figure("; Occupancy") / architecture.waves,
    )
    return GpuCode(target, llvm_ir, asm, binary, entry, parameters, resources, sites)

"""The AMD back end: assembly and a relocatable ELF object, both from LLVM."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm

from lanewise.backend.amd.architectures import ARCHITECTURES
from lanewise.backend.amd.instructions import Amd
from lanewise.backend.gpu.code import GpuCode, GpuOptions
from lanewise.backend.gpu.machine import LEVEL, generating, machine
from lanewise.backend.gpu.thread import write_kernel
from lanewise.backend.llvm import pipeline
from lanewise.backend.resources import Resources
from lanewise.cache import cached
from lanewise.ir.nodes import Kernel

__all__ = ["ARCHITECTURES", "compile_for_amd", "linked", "resources_of"]

_TRIPLE = "amdgcn-amd-amdhsa"
_CODE_OBJECT = (
    '!llvm.module.flags = !{!100}\n!100 = !{i32 1, !"amdhsa_code_object_version", i32 500}\n'
)


def compile_for_amd(kernel: Kernel, target: str, options: GpuOptions) -> GpuCode:
    """Takes a tidy kernel, and lowers it in place."""
    generator = machine(_TRIPLE, target)
    text, interface = write_kernel(Amd(target, kernel, options))

    def generate() -> tuple[str, str, bytes]:
        with pipeline.parsed(text + _CODE_OBJECT, generator) as (module, _):
            pipeline.optimize(module, generator, LEVEL, unroll=False)
            return str(module), *_generated(module, generator)

    llvm_ir, asm, binary = cached((text, target), generate)
    return GpuCode(target, asm, binary, resources_of(asm, target), interface, llvm_ir)


def resources_of(asm: str, target: str) -> Resources:
    def figure(name: str) -> int:
        return int(re.findall(rf"{re.escape(name)}: +(\d+)", asm)[0])

    return Resources(
        registers=figure(".vgpr_count"),
        stack_bytes=figure(".private_segment_fixed_size"),
        spill_bytes=4 * figure(".vgpr_spill_count"),
        shared_bytes=figure(".group_segment_fixed_size"),
        occupancy=figure("; Occupancy") / ARCHITECTURES[target].waves,
    )


def linked(kernels: Sequence[GpuCode]) -> tuple[str, bytes]:
    """The assembly and the object of several kernels of one target, which may share variables."""
    generator = machine(_TRIPLE, kernels[0].target)
    with pipeline.parsed("", generator) as (module, context):
        for kernel in kernels:
            module.link_in(llvm.parse_assembly(kernel.llvm_ir, context))
        return _generated(module, generator)


def _generated(module: Any, generator: Any) -> tuple[str, bytes]:
    generator.set_asm_verbosity(True)
    # Generating code changes a module, and doing so twice aborts the process.
    with module.clone() as twin, generating():
        return str(generator.emit_assembly(module)), bytes(generator.emit_object(twin))

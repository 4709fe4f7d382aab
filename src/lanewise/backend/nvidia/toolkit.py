"""NVIDIA's own tools: the math library and the assembler."""

from __future__ import annotations

import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from lanewise.errors import CompileError

INSTALL = "Install NVIDIA's tools with: pip install 'lanewise[cuda]'"


class Assembled(NamedTuple):
    cubin: bytes
    registers: int
    stack_bytes: int
    spill_bytes: int
    shared_bytes: int


def _pathfinder() -> Any:
    try:
        from cuda import pathfinder
    except ImportError:
        raise CompileError("compiling for NVIDIA needs the `cuda` extra", INSTALL) from None
    return pathfinder


@cache
def _libdevice() -> bytes:
    pathfinder = _pathfinder()
    try:
        return Path(pathfinder.find_bitcode_lib("device")).read_bytes()
    except pathfinder.BitcodeLibNotFoundError:
        raise CompileError("NVIDIA's math library, libdevice, was not found", INSTALL) from None


def link_libdevice(module: Any, context: Any) -> None:
    library = llvm.parse_bitcode(_libdevice(), context)
    library.triple, library.data_layout = module.triple, module.data_layout
    # With this linkage the linker takes only what is called.
    for function in library.functions:
        if not function.is_declaration:
            function.linkage = "linkonce_odr"
    module.link_in(library)
    for function in module.functions:
        if function.linkage.name == "linkonce_odr":
            function.linkage = "internal"


def assemble(ptx: str, target: str, entry: str) -> Assembled:
    ptxas = _pathfinder().find_nvidia_binary_utility("ptxas")
    if ptxas is None:
        raise CompileError("NVIDIA's assembler, ptxas, was not found", INSTALL)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [ptxas, "--verbose", f"--gpu-name={target}", "kernel.ptx", "-o", "kernel.cubin"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        report = done.stdout + done.stderr
        if done.returncode:
            raise CompileError(f"ptxas refused `{entry}`:\n{report.strip()}")
        cubin = Path(folder, "kernel.cubin").read_bytes()

    def figure(unit: str) -> int:
        return max(map(int, re.findall(rf"(\d+) {unit}", report)), default=0)

    stack = figure("bytes (?:stack frame|cumulative stack size)")
    spills, shared = figure("bytes spill stores"), figure("bytes smem")
    return Assembled(cubin, figure("registers"), stack, spills, shared)

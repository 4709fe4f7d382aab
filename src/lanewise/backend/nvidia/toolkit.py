"""NVIDIA's own tools: the math library and the assembler."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from lanewise.backend.nvidia.architectures import ARCHITECTURES
from lanewise.backend.resources import Resources
from lanewise.cache import cached, stamp
from lanewise.errors import CompileError

INSTALL = "Install NVIDIA's tools with: pip install 'lanewise[cuda]'"


class Assembled(NamedTuple):
    cubin: bytes
    resources: Resources


@cache
def _ptxas() -> Path:
    """That of the `cuda` extra, or else that of the user's own toolkit."""
    try:
        from cuda.pathfinder import find_nvidia_binary_utility
    except ImportError:
        raise CompileError("compiling for NVIDIA needs the `cuda` extra", INSTALL) from None
    folders = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin"])
    found = find_nvidia_binary_utility("ptxas") or shutil.which("ptxas", path=folders)
    if found is None:
        raise CompileError("NVIDIA's assembler, ptxas, was not found", INSTALL)
    return Path(found).resolve()


@cache
def _libdevice() -> bytes:
    try:
        return (_ptxas().parents[1] / "nvvm" / "libdevice" / "libdevice.10.bc").read_bytes()
    except OSError:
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


def run_ptxas(ptx: str, target: str, *options: str) -> tuple[bytes, str]:
    """The cubin, and what ptxas says of it."""
    return cached((version(), ptx, target, *options), lambda: _run_ptxas(ptx, target, options))


def version() -> object:
    return stamp(_ptxas())


def _run_ptxas(ptx: str, target: str, options: tuple[str, ...]) -> tuple[bytes, str]:
    # Instructions such as `wgmma` belong to one architecture alone, which the PTX then names.
    exact = re.search(rf"\.target\s+({target}[af])\b", ptx)
    target = exact[1] if exact else target
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        Path(folder, "in.ptx").write_text(ptx, "utf-8")
        command = [_ptxas(), "--verbose", f"--gpu-name={target}", *options, "in.ptx", "-o", "out"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)  # type: ignore[arg-type]
        report = (done.stdout + done.stderr).decode(errors="replace")
        if done.returncode:
            raise CompileError(f"ptxas refused the kernel for {target}:\n{report.strip()}")
        return Path(folder, "out").read_bytes(), report


def assemble(ptx: str, target: str, entry: str, warps: int) -> Assembled:
    """One entry of a module, for blocks of so many warps."""
    cubin, report = run_ptxas(ptx, target, f"--entry={entry}")

    def figure(unit: str) -> int:
        return max(map(int, re.findall(rf"(\d+) {unit}", report)), default=0)

    registers, shared = figure("registers"), figure("bytes smem")
    stack = figure("bytes (?:stack frame|cumulative stack size)")
    occupancy = ARCHITECTURES[target].occupancy(warps, registers, shared)
    return Assembled(
        cubin, Resources(registers, stack, figure("bytes spill stores"), shared, occupancy)
    )

"""`lanewise compile`."""

import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from lanewise.errors import CompileError, Dim3, Error
from lanewise.ir.nodes import ANY_BLOCK
from lanewise.runtime.geometry import read_geometry
from lanewise.runtime.gpu_targets import gpu_target
from lanewise.runtime.modules import load

if TYPE_CHECKING:
    from lanewise.runtime.gpu_code import Outcome

_FACTS = "Facts that every launch must keep"


class Form(StrEnum):
    ASM = "asm"
    BINARY = "binary"
    IR = "ir"


_FORMS = {
    **dict.fromkeys((".cubin", ".o", ".bin"), Form.BINARY),
    ".ir": Form.IR,
}


def compile(
    file: Annotated[Path, typer.Argument(help="A .cu, .hip or .ptx file.")],
    target: Annotated[str, Option("--target", "-t", help="Such as sm_90 or gfx942.")],
    output: Annotated[Path | None, Option("--output", "-o", help="Else standard output.")] = None,
    emit: Annotated[Form | None, Option(help="Else by the suffix: .cubin, .o or .ir.")] = None,
    kernel: Annotated[list[str] | None, Option(help="Only this kernel. May be repeated.")] = None,
    include: Annotated[list[Path] | None, Option("-I", help="A folder of headers.")] = None,
    define: Annotated[list[str] | None, Option("-D", help="A macro, as NAME=VALUE.")] = None,
    flag: Annotated[list[str] | None, Option(help="One of nvcc's, as --flag=-std=c++20.")] = None,
    block: Annotated[
        str | None, Option(help="Its shape, such as 256 or 32x8.", rich_help_panel=_FACTS)
    ] = None,
    no_overlap: Annotated[
        bool, Option("--no-overlap", help="No two arrays overlap.", rich_help_panel=_FACTS)
    ] = False,
    aligned: Annotated[
        bool, Option("--aligned", help="Pointers are multiples of 16.", rich_help_panel=_FACTS)
    ] = False,
    small: Annotated[
        bool,
        Option(
            "--small",
            help="Arrays are under 4 GiB. Integers, and the threads along x, are under 2^30.",
            rich_help_panel=_FACTS,
        ),
    ] = False,
    non_negative: Annotated[
        bool, Option("--non-negative", help="No integer's top bit is set.", rich_help_panel=_FACTS)
    ] = False,
) -> None:
    """Write optimized PTX, a cubin, AMD assembly or an object for another build."""
    from lanewise.runtime.gpu_ahead_of_time import Assumptions, compile_ahead

    form = emit or _FORMS.get(output.suffix if output else "", Form.ASM)
    try:
        if target == "cpu" or file.suffix == ".py":
            remedy = "Use `kernel[grid, block].compile(...)` for Python kernels, and for the CPU."
            raise CompileError("this command compiles C++ and PTX for a GPU", remedy)
        if output and output.exists() and file.exists() and output.samefile(file):
            raise CompileError("the output would replace the source", "Give it another name.")
        gpu_target(target)
        assumed = Assumptions(block_shape(block), no_overlap, aligned, small, non_negative)
        module = load(file, includes=include or (), defines=define or (), flags=flag or ())
        chosen = {name: module[name] for name in kernel or module}
        if not chosen:
            raise CompileError(f"{file} has no kernels", "Name a template's with `--kernel`.")
        outcomes = {name: compile_ahead(x, target, assumed) for name, x in chosen.items()}
        contents = _contents([*outcomes.values()], target, form)
        if output:
            output.write_bytes(contents)
        else:
            typer.echo(contents, nl=False)
    except (Error, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
    for name, (code, *_) in outcomes.items():
        used = f"{code.resources.registers} registers, {code.resources.stack_bytes} bytes of stack"
        typer.echo(f"{name}: {used}, code by {code.origin}", err=True)


def block_shape(block: str | None) -> Dim3:
    if block is None:
        return ANY_BLOCK
    if not re.fullmatch(r"\d{1,9}([x,]\d{1,9})*", block, re.ASCII):
        raise CompileError(f"the block cannot be {block!r}", "Write it as 256 or 32x8.")
    return read_geometry((1, [*map(int, re.split("[x,]", block))])).block


def _contents(outcomes: Sequence["Outcome"], target: str, form: Form) -> bytes:
    from lanewise.backend import amd
    from lanewise.backend.nvidia.toolkit import run_ptxas
    from lanewise.runtime.vendor.merging import merged

    kernels = list({outcome.code.entry: outcome.code for outcome in outcomes}.values())
    if form is Form.IR:
        return "\n".join(outcome.ir for outcome in outcomes).encode()
    if target in amd.ARCHITECTURES:
        asm, binary = amd.linked(kernels)
    else:
        asm = merged(kernels)
        binary, _ = run_ptxas(asm, target)
    return binary if form is Form.BINARY else asm.encode()

"""A file or string of CUDA C++, HIP or PTX, and the PTX programs that it compiles to."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lanewise.errors import CompileError
from lanewise.frontend.cxx.nvcc import run_nvcc
from lanewise.frontend.ptx import Program, parse

_OUR_HEADERS = str(Path(__file__).with_name("include"))
_FLAGS = ("-arch=compute_80", "-w", "--expt-relaxed-constexpr", "--extended-lambda")
# Higher levels merge warp operations across the arms of a branch.
_LIGHTLY_OPTIMIZED = ("-Ofc=min", "-lineinfo")
_PRELUDE = "#define cudaThreadSynchronize cudaDeviceSynchronize\n"

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w ,.]*\))?")
_TEMPLATE = re.compile(r"[\w:]+\s*<[\w\s:,<>*+\-.()]*>")
_SYSTEM_HEADER = re.compile(
    r"/(nvidia/cu\w+|cuda[-\w.]*(/targets/[^/]+)?|usr(/lib/gcc/.*)?)/include/"
)


def is_template_name(name: str) -> bool:
    return bool(_TEMPLATE.fullmatch(name))


def _own_name(file: str) -> str | None:
    file = os.path.normpath(file)
    is_ours = file.startswith(_OUR_HEADERS)
    return None if is_ours or _SYSTEM_HEADER.search(file) or not os.path.isfile(file) else file


def read_ptx(text: str, name: str) -> Program:
    """Locations are in the source that `.loc` names, if that file is here, and else in the PTX."""
    return Program(parse(text.removeprefix("\ufeff"), name, _own_name))


@dataclass(frozen=True)
class Unit:
    """A translation unit of C++."""

    name: str
    """The file's absolute path, or what to call `text`."""
    text: str | None
    includes: Sequence[str]
    defines: Mapping[str, object]
    flags: Sequence[str]

    def compile(self, *, keep_shape: bool = False, instance: str | None = None) -> Program:
        """`keep_shape` leaves the control flow just as the source has it, at a price in speed.

        `instance` names a kernel template, with its arguments, that the file does not instantiate.
        """
        with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
            unit, source = Path(folder, "unit.cu"), self.name
            if self.text is not None:
                source = os.path.join(folder, "source.cu")
                Path(source).write_text(self.text, "utf-8", errors="replace")
            unit.write_bytes(os.fsencode(self._wrapper(source, instance)))
            renamed = {source: self.name, str(unit): "<options>"}
            flags = [*_FLAGS, *(["-G"] if keep_shape else _LIGHTLY_OPTIMIZED), *self.flags]
            ptx = run_nvcc(unit, flags, [*self.includes, _OUR_HEADERS], renamed)
        name = f"<PTX of {self.name}>"
        return Program(parse(ptx, name, lambda file: renamed.get(file) or _own_name(file)))

    def __post_init__(self) -> None:
        for folder in self.includes:
            if os.pathsep in folder:
                problem = f"the include folder {folder!r} has `{os.pathsep}` in its path"
                raise CompileError(problem, "Rename it, or link to it.")

    def _wrapper(self, source: str, instance: str | None) -> str:
        """The user's path and macros go in a file, since nvcc hands its options to a shell."""
        if re.search(r'["\r\n]', source):
            problem = f"the path {source!r} has a quotation mark or a line break"
            raise CompileError(problem, "Rename the file, or pass its text as `source=`.")
        lines = [_PRELUDE]
        for macro, value in self.defines.items():
            text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
            if not _MACRO.fullmatch(macro) or re.search(r"[\r\n]|\\\s*$", text):
                remedy = "Give `defines=` a name, and a value on one line, for each macro."
                raise CompileError(f"the macro {macro!r} cannot be defined as {text!r}", remedy)
            lines.append(f"#define {macro} {text}")
        if self.name.endswith(".hip"):
            lines.append("#include <hip/hip_runtime.h>")
        lines.append(f'#include "{source}"')
        if instance is not None:
            assert is_template_name(instance)
            lines.append(f"const void* lanewise_instance = (const void*)&{instance};")
        return "\n".join(lines) + "\n"

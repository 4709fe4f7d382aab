"""A file or string of CUDA C++, HIP or PTX, and the PTX programs that it compiles to."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from lanewise import cache
from lanewise.errors import CompileError
from lanewise.frontend.cxx import dependencies, own_math
from lanewise.frontend.cxx.nvcc import run_nvcc
from lanewise.frontend.cxx.options import Options
from lanewise.frontend.ptx import Program, parse
from lanewise.frontend.ptx.heap import with_heap
from lanewise.frontend.ptx.syntax import Module
from lanewise.ir.ops import MATH_FUNCTIONS

_OUR_HEADERS = str(Path(__file__).with_name("include"))
_FLAGS = ("-w", "--expt-relaxed-constexpr", "--extended-lambda")
_USUAL_ARCHITECTURE = "80"
# Off NVIDIA's GPUs, each tensor-core instruction is a loop of its own, and slow to compile.
_MAX_UNROLLED_PRODUCTS = 64
_UNROLL_LESS = "-Xcicc", "--Xopt,-pragma-unroll-threshold=1000"
_PRELUDE = "#define cudaThreadSynchronize cudaDeviceSynchronize\n"
# Inlining drops the branch that is never taken, which is all that marks the end of `for (;;)`.
# And `-G` is not the user's choice, so it must not turn on any library's debugging.
_FAITHFUL_PRELUDE = """
#define always_inline unused
#define __always_inline__ __unused__
#undef __CUDACC_DEBUG__
"""


_TEMPLATE = re.compile(r"[\w:]+\s*<[\w\s:,<>*+\-.()]*>")
_SYSTEM_HEADER = re.compile(r"/usr/include/|/include/c\+\+/|/lib/gcc/")


class Flavour(Enum):
    """How far nvcc optimizes."""

    LIGHT = ("-Ofc=min", "-lineinfo")
    """Higher levels merge warp operations across the arms of a branch."""
    FAITHFUL = ("-G",)
    """Leaves the control flow as the source has it. Even `LIGHT` moves code out of a loop."""
    VENDOR = ()
    VENDOR_WITH_LINES = ("-lineinfo",)


def is_template_name(name: str) -> bool:
    return bool(_TEMPLATE.fullmatch(name))


def _own_name(file: str) -> str | None:
    file = os.path.normpath(file)
    if file.startswith(_OUR_HEADERS) or _SYSTEM_HEADER.search(file) or not os.path.isfile(file):
        return None
    is_nvidias = any(os.path.isfile(folder / "cuda_runtime.h") for folder in Path(file).parents)
    return None if is_nvidias else file


def read_ptx(text: str, name: str) -> Program:
    """Locations are in the source that `.loc` names, if that file is here, and else in the PTX."""
    return Program(parse(text.removeprefix("\ufeff"), name, _own_name))


@dataclass(frozen=True)
class Unit:
    """A translation unit of C++."""

    name: str
    """The file's absolute path, or what to call a string."""
    content: bytes
    """What it held when it was loaded."""
    options: Options
    _compiled: dict[object, tuple[str, Program]] = field(default_factory=dict, init=False)

    def compile(
        self, flavour: Flavour, target: str = "cpu", instance: str | None = None
    ) -> tuple[str, Program]:
        """The PTX, as text and parsed.

        `instance` names a kernel template, with its arguments, that the file does not instantiate.
        """
        is_nvidia = target.startswith("sm_")
        number = target[3:] if is_nvidia else _USUAL_ARCHITECTURE
        architecture = () if self.options.names_architecture else (f"-arch=compute_{number}",)
        flags = (*_FLAGS, *architecture, *flavour.value, *self.options.flags)
        key = flags, instance, is_nvidia
        if key not in self._compiled:
            math = self._own_math(flavour, is_nvidia)
            ptx, module = self._run(flags, instance, math)
            if not is_nvidia and ptx.count("mma.sync") > _MAX_UNROLLED_PRODUCTS:
                with suppress(CompileError):
                    ptx, module = self._run((*flags, *_UNROLL_LESS), instance, math)
            self._compiled[key] = ptx, Program(module if is_nvidia else with_heap(module))
        return self._compiled[key]

    def _own_math(self, flavour: Flavour, is_nvidia: bool) -> Sequence[str]:
        """The functions that stay calls. Any flavour but the light one may have to run as it is."""
        if self.options.is_fast_math:
            return ()
        return ["pow"] * (flavour is Flavour.LIGHT) if is_nvidia else [*MATH_FUNCTIONS]

    def _run(
        self, flags: Sequence[str], instance: str | None, math: Sequence[str]
    ) -> tuple[str, Module]:
        prelude = _PRELUDE + _FAITHFUL_PRELUDE * ("-G" in flags)
        is_on_disk, includes = self._is_on_disk(), list(self.options.includes)
        if not is_on_disk and os.path.isabs(self.name):
            includes.insert(0, os.path.dirname(self.name))
        unit = (
            self.name,
            self.content,
            is_on_disk,
            prelude,
            math,
            self.options.definitions,
            instance,
        )
        folder = os.getcwd() if self.options.flags else None
        key = *unit, *flags, includes, folder, dependencies.toolchain()
        ptx, source, files, state = cache.read(key) or ("", "", [], None)
        if state is None or state != dependencies.state_of(files, includes):
            started = time.time_ns()
            ptx, source, files = own_math.renamed_if_possible(
                math, lambda x: self._from_nvcc(prelude + x, instance, flags, includes, is_on_disk)
            )
            state = dependencies.state_of(files, includes)
            if state and all(os.stat(file).st_mtime_ns < started for file in files):
                cache.write(key, (ptx, source, files, state))
        name, own = f"<PTX of {self.name}>", {source: self.name}
        return ptx, parse(ptx, name, lambda file: own.get(file) or _own_name(file))

    def _from_nvcc(
        self,
        prelude: str,
        instance: str | None,
        flags: Sequence[str],
        includes: list[str],
        is_on_disk: bool,
    ) -> tuple[str, str, list[str]]:
        """The PTX, what it calls the source, and the lasting files that it was made from."""
        with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
            unit, rule, source = Path(folder, "unit.cu"), Path(folder, "unit.d"), self.name
            if not is_on_disk:
                source = os.path.join(folder, "source.cu")
                Path(source).write_bytes(self.content)
            unit.write_bytes(os.fsencode(prelude + self._wrapper(source, instance)))
            renamed = {source: self.name, str(unit): "<options>"}
            listing = [*flags, "-MD", "-MF", str(rule)]
            ptx = run_nvcc(unit, listing, [*includes, _OUR_HEADERS], renamed)
            files = [x for x in dependencies.listed_in(rule) if not x.startswith(folder)]
        return ptx, source, files

    def _is_on_disk(self) -> bool:
        """Each target compiles it anew, by which time the file may have changed or gone."""
        try:
            return os.path.isabs(self.name) and Path(self.name).read_bytes() == self.content
        except OSError:
            return False

    def _wrapper(self, source: str, instance: str | None) -> str:
        """The user's path and macros go in a file, since nvcc hands its options to a shell."""
        if re.search(r'["\r\n]', source):
            problem = f"the path {source!r} has a quotation mark or a line break"
            raise CompileError(problem, "Rename the file, or pass its text as `source=`.")
        lines = [self.options.definitions]
        if self.name.endswith(".hip"):
            lines.append("#include <hip/hip_runtime.h>")
        lines.append(f'#include "{source}"')
        if instance is not None:
            assert is_template_name(instance)
            lines.append(f"const void* lanewise_instance = (const void*)&{instance};")
        return "\n".join(lines) + "\n"

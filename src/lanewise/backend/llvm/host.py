"""Turns LLVM IR into machine code for this processor, and loads it into the process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm

from lanewise.backend.llvm import pipeline

_library_numbers = count()


@cache
def _machine(level: int) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=level,
        reloc="pic",
        codemodel="small",
    )


@cache
def _linker() -> Any:
    _machine(0)
    return llvm.create_lljit_compiler(use_jit_link=True)


@contextmanager
def _optimized(text: str, level: int) -> Iterator[Any]:
    with pipeline.parsed(text, _machine(level)) as (module, _):
        if level:
            # The code is already as unrolled as it should be.
            pipeline.optimize(module, _machine(level), level, unroll=False)
        yield module


def object_code(text: str, level: int) -> bytes:
    with _optimized(text, level) as module:
        return bytes(_machine(level).emit_object(module))


def assembly(text: str, level: int) -> str:
    with _optimized(text, level) as module:
        return str(_machine(level).emit_assembly(module))


def load(code: bytes, names: Sequence[str]) -> Any:
    """Maps each name to its address. The code stays loaded as long as the result lives."""
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in names:
        library.export_symbol(name)
    return library.link(_linker(), f"lanewise{next(_library_numbers)}")

"""Turns LLVM IR into machine code for a processor, and loads it into the process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import count
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from lanewise.backend.llvm import pipeline
from lanewise.cache import cached

_LIBRARIES_PER_LINKER = 16
_library_numbers = count()


class Processor(NamedTuple):
    triple: str
    name: str
    features: str
    """As LLVM lists them: `+avx2,-avx512f`."""

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def has_masks(self) -> bool:
        """Whether a masked access costs about the same as a plain one."""
        return self.has("avx512bw")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx2") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.triple.startswith("x86") and not self.has("avx512f") else 32


class Effort(Enum):
    NONE = auto()
    QUICK = auto()
    """Only the clean-up that saves the code generator more time than it takes."""
    FULL = auto()
    PACKING = auto()
    """Also packs like scalar operations into vectors."""


@cache
def this_processor() -> Processor:
    features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


@cache
def _machine(processor: Processor, level: int) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(processor.triple).create_target_machine(
        cpu=processor.name, features=processor.features, opt=level, reloc="pic", codemodel="small"
    )


@lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """A linker remembers every library that it ever loaded, and goes when its last one does."""
    _machine(this_processor(), 0)
    return llvm.create_lljit_compiler(use_jit_link=True)


@contextmanager
def _optimized(text: str, processor: Processor, effort: Effort) -> Iterator[tuple[Any, Any]]:
    """Gives the machine and the module."""
    machine = _machine(processor, {Effort.NONE: 0, Effort.QUICK: 1}.get(effort, 2))
    with pipeline.parsed(text, machine) as (module, _):
        if effort is Effort.QUICK:
            pipeline.clean_up(module, machine)
        elif effort is not Effort.NONE:
            # The code is already as unrolled as it should be, or says where it is not.
            pipeline.optimize(module, machine, 2, unroll=False, pack=effort is Effort.PACKING)
        yield machine, module


def object_code(text: str, processor: Processor, effort: Effort, keep: bool = True) -> bytes:
    """Code that holds this process's addresses is no use to `keep` on disk."""

    def generate() -> bytes:
        with _optimized(text, processor, effort) as (machine, module):
            return bytes(machine.emit_object(module))

    return cached((text, *processor, effort.name), generate) if keep else generate()


def assembly(text: str, processor: Processor, effort: Effort) -> str:
    with _optimized(text, processor, effort) as (machine, module):
        return str(machine.emit_assembly(module))


def load(code: bytes, names: Sequence[str]) -> Any:
    """Maps each name to its address. The code stays loaded as long as the result lives."""
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in names:
        library.export_symbol(name)
    number = next(_library_numbers)
    return library.link(_linker(number // _LIBRARIES_PER_LINKER), f"lanewise{number}")

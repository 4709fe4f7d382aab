"""LLVM's code generators for GPUs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

LEVEL = 3


@cache
def machine(triple: str, processor: str) -> Any:
    """LLVM aborts the process on a processor that it does not know, so check the name first."""
    _initialize()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu=processor, opt=LEVEL, codemodel="default")


@contextmanager
def generating() -> Iterator[None]:
    """Keeps LLVM from choosing the addresses again. The option is the whole process's."""
    llvm.set_option("lanewise", "-disable-lsr=true")
    try:
        yield
    finally:
        llvm.set_option("lanewise", "-disable-lsr=false")


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # Addresses in shared, local and constant memory take 32 bits.
    llvm.set_option("lanewise", "-nvptx-short-ptr")
    llvm.set_option("lanewise", "-nvptx-mad-wide-opt")

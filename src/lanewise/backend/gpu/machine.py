"""LLVM's code generators for GPUs."""

from __future__ import annotations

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


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # Addresses in shared, local and constant memory take 32 bits.
    llvm.set_option("lanewise", "-nvptx-short-ptr")

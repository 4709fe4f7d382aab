"""Parses, verifies and optimizes LLVM IR, for any target."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm


@contextmanager
def parsed(text: str, machine: Any) -> Iterator[tuple[Any, Any]]:
    """Gives the module and its context."""
    target = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'
    # A context keeps every type and constant that it has seen, so each module gets its own.
    with llvm.create_context() as context, llvm.parse_assembly(target + text, context) as module:
        module.verify()
        yield module, context


def optimize(module: Any, machine: Any, level: int, unroll: bool, pack: bool = False) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    # On every target the loops are already as wide as they should be.
    tuning.loop_vectorization = tuning.loop_interleaving = False
    tuning.loop_unrolling, tuning.slp_vectorization = unroll, pack
    builder = llvm.create_pass_builder(machine, tuning)
    _run_once(builder.getModulePassManager(), module, builder)


def clean_up(module: Any, machine: Any) -> None:
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    _run_once(passes, module, builder)


def _run_once(passes: Any, module: Any, builder: Any) -> None:
    passes.run(module, builder)
    # llvmlite never frees a pass manager: an empty method of its first base hides this one.
    llvm.NewPassManager._dispose(passes)
    passes.detach()

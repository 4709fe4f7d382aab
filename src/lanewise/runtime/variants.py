"""Compiles a kernel for one class of launches, and checks that a launch may use the result."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

from lanewise.analysis.aliasing import Aliasing
from lanewise.errors import CompileError, Dim3, LaunchError, Location
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel
from lanewise.ir.ops import Parameter, Trait
from lanewise.ir.signature import Argument, ArrayArgument
from lanewise.passes.launch_facts import Fact, leaves
from lanewise.runtime.arguments import type_of
from lanewise.runtime.cpu.survey import facts_in
from lanewise.runtime.status import status_line

MAX_VARIANTS = 16
"""For one setting and one list of types. Further launches share code that assumes nothing."""
# Nested source is walked recursively, a dozen frames to a level.
_RECURSION_LIMIT = 20_000


class Setting(NamedTuple):
    """All that shapes a variant but its arguments."""

    block: Dim3
    max_grid: Dim3
    warp_size: int
    check: bool
    target: str


class Specialization(NamedTuple):
    setting: Setting
    types: tuple[Argument, ...]
    facts: tuple[Fact, ...]


def general(specialization: Specialization) -> Specialization:
    needed = tuple(fact & (Fact.WRITABLE | Fact.ALIGNED) for fact in specialization.facts)
    return specialization._replace(facts=needed)


def specialize(setting: Setting, arguments: tuple[Any, ...], key: bytes) -> Specialization:
    return Specialization(setting, tuple(map(type_of, arguments)), facts_in(key))


class _Compiler:
    lock = threading.RLock()


os.register_at_fork(after_in_child=lambda: setattr(_Compiler, "lock", threading.RLock()))


@contextmanager
def compiling(location: Location | None) -> Iterator[None]:
    """One thread compiles at a time, with room for deep source.

    The collector waits, since walking the growing IR again and again would double the time.
    """
    doing = (
        f"lanewise: compiling {os.path.basename(location.file)}:{location.line}" if location else ""
    )
    with _Compiler.lock, status_line(doing) if location else nullcontext():
        before, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        gc.disable()
        sys.setrecursionlimit(max(before, _RECURSION_LIMIT))
        try:
            yield
        except RecursionError:
            remedy = "Split its longest expression, or flatten its branches."
            raise CompileError("the kernel is nested too deeply", remedy, location) from None
        finally:
            sys.setrecursionlimit(before)
            if was_collecting:
                gc.enable()


def check_writes(kernel: Kernel, specialization: Specialization, names: Iterable[str]) -> None:
    """Refuses a read-only array that the kernel may write, and atomics that would be misaligned."""
    described = zip(leaves(specialization.types), specialization.facts, names, strict=True)
    doubtful = {
        position: (facts, name)
        for (position, leaf), facts, name in described
        if isinstance(leaf, ArrayArgument) and Fact.WRITABLE | Fact.ALIGNED not in facts
    }
    if not doubtful:
        return
    aliasing = Aliasing(kernel)
    for op in kernel.body.walk():
        origins = aliasing.origins(op.operands[0]) if op.opcode.traits & Trait.WRITES else set()
        written = {origin.position for origin in origins if isinstance(origin, Parameter)}
        for position, (facts, name) in doubtful.items():
            if position not in written and None not in origins:
                continue
            if Fact.WRITABLE not in facts:
                problem = f"the kernel writes to argument `{name}`, which is read-only"
                raise LaunchError(problem, "Pass a writable array, such as a copy.", op.location)
            if op.opcode is ops.ATOMIC:
                problem = f"argument `{name}` is misaligned, and the kernel updates it atomically"
                raise LaunchError(problem, "Pass an aligned array, such as a copy.", op.location)

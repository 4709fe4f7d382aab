"""Runs a program, and keeps the launches that it makes."""

from __future__ import annotations

import runpy
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from unittest import mock

from lanewise.errors import Dim3, Error
from lanewise.explain.subjects import Subject, subject_of
from lanewise.explain.typical import typical_subject
from lanewise.runtime.dispatch import Launch
from lanewise.runtime.module_kernels import ModuleKernel
from lanewise.runtime.python_kernels import JitFunction
from lanewise.runtime.triton import LISTENER


@dataclass
class Recording:
    """Of launches that differ only in sizes, it keeps about the largest."""

    target: str
    block: Dim3 | None
    """For kernels that declare a signature, if the program launches none."""
    subjects: dict[tuple[Any, ...], Subject] = field(default_factory=dict)
    """By the kernel, and then whatever else tells its launches apart."""
    refusals: dict[tuple[Any, ...], Error] = field(default_factory=dict)
    """Of kernels that run on the CPU, but cannot be compiled for the target."""
    failure: BaseException | None = None
    """What ended the program early."""

    def run(self, script: Path, arguments: Sequence[str]) -> None:
        launch = Launch.__call__

        def record_and_launch(this: Launch, *given: Any) -> None:
            if isinstance(this.kernel, JitFunction | ModuleKernel):
                key = this.kernel, this.geometry.block, *map(_kind_of, given)
                kept = self.subjects.get(key)
                if not kept or prod(this.geometry.grid) >= 2 * prod(kept.geometry.grid):
                    self._keep(key, lambda: subject_of(this, given, self.target))
            launch(this, *given)

        namespace: dict[str, Any] = {}
        with ExitStack() as stack:
            stack.enter_context(mock.patch.object(Launch, "__call__", record_and_launch))
            stack.enter_context(mock.patch.object(sys, "argv", [str(script), *arguments]))
            stack.enter_context(mock.patch.object(sys, "path", [str(script.parent), *sys.path]))
            stack.callback(LISTENER.reset, LISTENER.set(self._hear_triton))
            try:
                namespace = runpy.run_path(str(script), run_name="__main__")
            except SystemExit as leaving:
                self.failure = leaving if leaving.code else None
            except Exception as error:
                self.failure = error
        for x in namespace.values() if not self.subjects else ():
            if isinstance(x, JitFunction) and x.signatures and not x.device:
                self._keep((x,), partial(typical_subject, x, self.block, self.target))
        self._name(namespace)

    def _hear_triton(self, runner: Any, grid: Any, given: Any, keywords: dict[str, Any]) -> None:
        from lanewise.explain.tile_subjects import tile_subject

        # An autotuner's trials are passed over. It then launches the configuration that won.
        if any(frame.f_code.co_name == "_bench" for frame, _ in traceback.walk_stack(None)):
            return
        named = dict(zip(runner.arg_names, given, strict=False)) | keywords
        varying = {x.name for x in runner.params if not x.is_constexpr}
        key = runner.jitted, *(_kind_of(x) if n in varying else repr(x) for n, x in named.items())
        if key not in self.subjects:
            self._keep(key, lambda: tile_subject(runner, grid, given, keywords, self.target))

    def _keep(self, key: tuple[Any, ...], make: Callable[[], Subject]) -> None:
        if key not in self.refusals:
            try:
                self.subjects[key] = make()
            except Error as error:
                self.refusals[key] = error

    def _name(self, namespace: dict[str, Any]) -> None:
        """Kernels from one factory share a name, so they go by the program's names for them."""
        variables = {id(value): name for name, value in reversed(namespace.items())}
        owners = Counter(name for name, _ in {(x.name, id(k[0])) for k, x in self.subjects.items()})
        for (kernel, *_), subject in self.subjects.items():
            if owners[subject.name] > 1:
                subject.name = variables.get(id(kernel), subject.name)
        total, seen = Counter(x.name for x in self.subjects.values()), Counter[str]()
        for subject in self.subjects.values():
            seen[subject.name] += 1
            if total[subject.name] > 1:
                subject.name += f"#{seen[subject.name]}"


def _kind_of(given: Any) -> object:
    if isinstance(given, tuple):
        return tuple(map(_kind_of, given))
    return type(given), str(getattr(given, "dtype", "")), getattr(given, "ndim", 0)

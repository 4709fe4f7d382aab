"""The subjects that a file holds."""

from __future__ import annotations

import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lanewise.errors import CompileError, Dim3, Error
from lanewise.explain.scripts import Recording
from lanewise.explain.subjects import Subject
from lanewise.explain.typical import typical_subject
from lanewise.runtime.gpu_targets import gpu_target
from lanewise.runtime.modules import Module, load


@dataclass
class Finder:
    target: str
    block: Dim3 | None
    building: dict[str, Any]
    """The options of `load`."""
    arguments: list[str]
    """A script's."""
    problems: list[str] = field(default_factory=list)
    """What went wrong, but left something to explain."""
    _read: dict[Path, Module | list[Subject]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.target != "cpu":
            gpu_target(self.target)

    def find(self, file: Path, name: str | None) -> list[Subject]:
        if file not in self._read:
            is_script = file.suffix == ".py"
            self._read[file] = self._run(file) if is_script else load(file, **self.building)
        held = self._read[file]
        if isinstance(held, Module):
            return self._of_module(held, name)
        found = [x for x in held if name in (None, x.name, x.name.partition("#")[0])]
        if not found:
            remedy = f"It launched: {', '.join(x.name for x in held)}."
            raise Error(f"{file} launched no kernel `{name}`", remedy)
        return found

    def pair(self, file: Path, subjects: list[Subject], against: str) -> list[Subject]:
        """The one of these, and the other that `against` names."""
        path, _, name = against.partition(":")
        if Path(path).is_file():
            others = self.find(
                Path(path), name or (subjects[0].name if subjects[1:] == [] else None)
            )
            others = [replace(x, name=f"{Path(path).name}:{x.name}") for x in others]
        else:
            others = self.find(file, against)
            subjects = [x for x in subjects if x.name != others[0].name]
        if len(subjects) != 1 or len(others) != 1:
            choices = ", ".join(x.name for x in (others if len(subjects) == 1 else subjects))
            remedy = "Name one with `--kernel` and another with `--against`"
            raise Error(
                "a comparison takes two kernels", remedy + f": {choices}" * bool(choices) + "."
            )
        return [*subjects, *others]

    def _of_module(self, module: Module, name: str | None) -> list[Subject]:
        if self.arguments:
            raise Error(f"{module.name} is no script, and takes no arguments", "Name one file.")
        if name is None and not len(module):
            remedy = "If it has a template, name an instance: --kernel 'sgemm<128, 8>'."
            raise Error(f"{module.name} has no kernel", remedy)
        found = []
        for each in module if name is None else [name]:
            try:
                subject = typical_subject(module[each], self.block, self.target)
                found.append(replace(subject, name=each))
            except Error as error:
                if name or len(module) == 1:
                    raise
                self.problems.append(f"`{each}` is not explained. {error}")
        return found

    def _run(self, script: Path) -> list[Subject]:
        if not script.is_file():
            raise CompileError(f"there is no file {str(script)!r}", "Check the path.")
        recording = Recording(self.target, self.block)
        recording.run(script.absolute(), self.arguments)
        problems = [f"A launch is not explained. {x}" for x in recording.refusals.values()]
        if failure := recording.failure:
            frames = failure.__traceback__
            while frames and frames.tb_frame.f_code.co_filename != str(script.absolute()):
                frames = frames.tb_next
            told = "".join(traceback.format_exception(type(failure), failure, frames)).strip()
            problems = [x for x in problems if str(failure) not in x] + [
                f"{script} failed.\n{told}"
            ]
        if not recording.subjects:
            remedy = "Launch a kernel in it, or give `cuda.jit` a signature."
            raise Error(
                "\n".join(problems) or f"{script} launched no kernel", remedy * (not problems)
            )
        self.problems += problems
        return list(recording.subjects.values())

"""What Lanewise tells its users: errors, and remarks on their source."""

from __future__ import annotations

import linecache
from dataclasses import dataclass
from typing import NamedTuple

Dim3 = tuple[int, int, int]


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


NOWHERE = Location("<unknown>", 0)


@dataclass(frozen=True, order=True)
class Remark:
    """Something that the compiler fixed at a source line, or that still costs there."""

    file: str
    line: int
    kind: str
    message: str
    fixed: bool

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'fixed' if self.fixed else 'costs'}: {self.message}"


class Act(NamedTuple):
    """Something that one thread did."""

    action: str
    location: Location
    block: Dim3
    thread: Dim3


@dataclass(frozen=True)
class Finding:
    """A bug that a checked launch found."""

    kind: str
    message: str
    remedy: str
    acts: tuple[Act, ...]
    """Where the bug showed, and then what else had a part in it, such as a race's other access."""

    @property
    def file(self) -> str:
        return self.acts[0].location.file

    @property
    def line(self) -> int:
        return self.acts[0].location.line


class Bytes(NamedTuple):
    """Says of a bounds check that its index counts bytes, and its extent the places to start at."""

    what: str
    element: int
    """The size of the elements that an error should count in."""
    width: int
    """The size of the access."""


class Error(Exception):
    """The base of every error that Lanewise raises."""

    def __init__(self, problem: str, remedy: str = "", location: Location | None = None) -> None:
        super().__init__(problem, remedy, location)
        self.problem = problem
        self.remedy = remedy
        self.location = location

    def __str__(self) -> str:
        if self.location is None:
            lines = [self.problem]
        else:
            source = linecache.getline(*self.location).strip()
            lines = [f"{self.location}: {self.problem}", source and f"    {source}"]
        return "\n".join(filter(None, [*lines, self.remedy]))


class CompileError(Error):
    """The kernel uses something that cannot be compiled, such as `try` or `array + 1`."""


class LaunchError(Error):
    """The grid, block or arguments are wrong. Nothing ran."""


class KernelError(Error):
    """A thread faulted while the kernel ran. Other threads may have written their results."""

    block: Dim3
    thread: Dim3
    index: int | None = None
    """The offending index of an access out of bounds."""
    findings: tuple[Finding, ...] = ()
    """All that a checked launch found."""

    @classmethod
    def in_thread(
        cls, problem: str, location: Location, block: Dim3, thread: Dim3, remedy: str = ""
    ) -> KernelError:
        error = cls(f"{problem}, in block {block}, thread {thread}", remedy, location)
        error.block, error.thread = block, thread
        return error

    @classmethod
    def out_of_bounds(
        cls,
        what: str | Bytes,
        index: int,
        extent: int,
        location: Location,
        block: Dim3,
        thread: Dim3,
    ) -> KernelError:
        if isinstance(what, Bytes):
            size = extent + what.width - 1 if extent else 0
            index = (index if index < 0 else max(index, size)) // what.element
            extent, what = size // what.element, what.what
        problem = f"index {index} is out of bounds for {what} with size {extent}"
        remedy = "Guard the access with a test of the index, or launch fewer threads."
        error = cls.in_thread(problem, location, block, thread, remedy)
        error.index = index
        return error

"""What `.compile(...)` gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

from lanewise.backend.gpu.code import Embedded, GpuCode
from lanewise.backend.resources import Resources
from lanewise.errors import Remark


class TargetCode(Protocol):
    """What each back end makes of a kernel."""

    @property
    def binary(self) -> bytes: ...
    @property
    def entry(self) -> str: ...
    @property
    def resources(self) -> Resources: ...
    def assembly(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Compiled:
    target: str
    ir: str = field(repr=False)
    """The optimized IR, before anything particular to the target is done."""
    remarks: list[Remark] = field(repr=False)
    parameters: list[Any] = field(repr=False)
    """In the entry's order: the caller's array for each pointer, and else a NumPy scalar."""
    _code: TargetCode = field(repr=False)
    origin: str = "lanewise"
    """Whose code this is."""

    @property
    def variables(self) -> tuple[Embedded, ...]:
        """The module's variables that the assembly declares, and which a launch fills."""
        return self._code.interface.variables if isinstance(self._code, GpuCode) else ()

    @property
    def asm(self) -> str:
        return self._code.assembly()

    @property
    def binary(self) -> bytes:
        return self._code.binary

    @property
    def entry(self) -> str:
        return self._code.entry

    @property
    def resources(self) -> Resources:
        return self._code.resources

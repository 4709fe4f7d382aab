"""What a GPU back end takes besides the kernel, and what it gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lanewise.backend.resources import Resources
from lanewise.ir.nodes import Op
from lanewise.ir.types import Type

FAULT_POINTER = "lanewise_fault"
"""The module's variable that a launcher may point at a `FaultRecord`."""


@dataclass(frozen=True)
class GpuOptions:
    checks: bool = False
    """Keep the bounds checks."""
    fastmath: bool = False
    max_registers: int | None = None
    min_blocks: int | None = None
    """How many blocks should fit on a multiprocessor."""
    alignments: tuple[tuple[int, int], ...] = ()
    """The position of a pointer parameter, and a power of two that divides its address."""
    misaligned: bool = False
    """Some element in global memory may not be at a multiple of its size."""
    signature: tuple[Type, ...] | None = None
    """If given, the entry takes exactly these parameters, used or not."""


class EntryParameter(NamedTuple):
    position: int
    """Among the kernel's parameters."""
    type: Type
    """As it is passed, which may be narrower than the kernel's own."""
    written: bool = False


class FaultRecord(NamedTuple):
    """Each field is a 64-bit word."""

    taken: int
    site: int
    index_given: int
    extent: int
    block_x: int
    block_y: int
    block_z: int
    thread_x: int
    thread_y: int
    thread_z: int


@dataclass(frozen=True)
class GpuCode:
    target: str
    llvm_ir: str
    """After LLVM's optimizer."""
    asm: str
    binary: bytes
    entry: str
    parameters: tuple[EntryParameter, ...]
    resources: Resources
    sites: tuple[Op, ...]
    """The checks and traps, by the numbers that a fault reports."""

    def assembly(self) -> str:
        return self.asm

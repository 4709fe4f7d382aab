"""What a GPU back end takes besides the kernel, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lanewise.backend.resources import Resources
from lanewise.errors import Dim3
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Op
from lanewise.ir.types import Type

FAULT_POINTER = "lanewise_fault"
"""The module's variable that a launcher may point at a `FaultRecord`."""
WIDEST_ACCESS = 16
"""In bytes, for either vendor."""
GRID_POSITIONS = (-3, -2, -1)
"""Where an `EntryParameter` finds the grid's extents: after the kernel's parameters."""


class Embedded(NamedTuple):
    """An array of bytes that the entry is not given the address of."""

    position: int
    """Of the kernel's pointer parameter."""
    space: str
    """`param` for a struct passed by value, else `const` or `global` for a module's variable."""
    name: str
    size: int
    alignment: int
    initial: bytes = b""
    """The first bytes of a variable. The rest are zero."""


class Signature(NamedTuple):
    """An entry that another build will call, so it keeps its name and all of its parameters."""

    name: str
    parameters: tuple[tuple[int, Type], ...]
    """The position of each among the kernel's parameters, and its type."""


@dataclass(frozen=True)
class GpuOptions:
    checks: bool = False
    """Keep the bounds checks."""
    fastmath: bool = False
    max_registers: int | None = None
    min_blocks: int | None = None
    """How many blocks should fit on a multiprocessor."""
    max_threads: int | None = None
    """In a block, where its shape is not known."""
    alignments: tuple[tuple[int, int], ...] = ()
    """The position of a pointer parameter, and a power of two that divides its address."""
    misaligned: bool = False
    """Some element in global memory may not be at a multiple of its size."""
    loose_shuffles: bool = False
    """A shuffle from a lane that takes no part may give anything, as in CUDA C++."""
    lineinfo: bool = False
    embedded: tuple[Embedded, ...] = ()
    signature: Signature | None = None


def unchanged(given: Any) -> Any:
    return given


def as_struct(data: Array) -> np.void:
    return np.void(data.tobytes())


class EntryParameter(NamedTuple):
    positions: tuple[int, ...]
    """The kernel's parameters that it is made of."""
    make: Callable[..., Any] = unchanged
    """Gives an array for a pointer, a NumPy scalar, or a tuple of those for a struct."""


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


class Interface(NamedTuple):
    """All that a launch must know of a kernel's code."""

    entry: str
    parameters: tuple[EntryParameter, ...]
    variables: tuple[Embedded, ...]
    written: frozenset[int]
    """The positions of the arrays and variables that the kernel may write."""
    sites: tuple[Op, ...] = ()
    """The checks and traps, by the numbers that a fault reports."""
    splits_barriers: bool = False
    """The lanes of one warp may wait at different barriers."""

    def passed(self, parameters: Sequence[Any], grid: Dim3) -> list[Any]:
        """What the entry takes, given the kernel's parameters."""
        given = [*parameters, *grid]
        return [make(*[given[n] for n in positions]) for positions, make in self.parameters]


@dataclass(frozen=True)
class GpuCode:
    target: str
    asm: str
    binary: bytes
    resources: Resources
    interface: Interface
    llvm_ir: str = ""
    """After LLVM's optimizer."""
    origin: str = "lanewise"

    @property
    def entry(self) -> str:
        return self.interface.entry

    def assembly(self) -> str:
        return self.asm

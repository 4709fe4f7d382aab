"""What differs between one maker's GPUs and another's."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from lanewise.analysis.intervals import Interval
from lanewise.backend.gpu.code import GpuOptions
from lanewise.backend.llvm.writer import Function, Operand
from lanewise.errors import CompileError
from lanewise.ir.nodes import Kernel, Op
from lanewise.ir.types import Type


class Printed(NamedTuple):
    """An argument of `printf`, of 64 bits."""

    word: Operand
    is_text: bool = False
    """The word holds the bytes for a `%s`, with a zero after them."""


class Vendor(ABC):
    """Writes, for one kernel, the instructions that only its own hardware has."""

    warp_size: int
    lockstep: ClassVar[bool]
    """Lanes that wait cannot let other lanes of their warp run."""
    calling_convention: ClassVar[str]
    by_value: ClassVar[tuple[str, str]]
    """The type and the attribute of a parameter that holds a struct."""
    variable_linkage: ClassVar[str]
    address_spaces: ClassVar[Mapping[Type, int]]
    scopes: ClassVar[Mapping[str, str]]
    """LLVM's `syncscope` for each scope of a fence."""
    max_bytes: ClassVar[Mapping[Type, int]]
    """Of all the allocations in an address space."""

    def __init__(self, target: str, kernel: Kernel, options: GpuOptions) -> None:
        self.target = target
        self.kernel = kernel
        self.options = options

    @abstractmethod
    def has(self, op: Op) -> bool:
        """Whether `emit` takes this op. The lowering expands the others where it can."""

    @abstractmethod
    def emit(self, f: Function, op: Op, operands: list[Operand]) -> Operand | None:
        """Masks have one bit for each lane. A shuffle from an absent lane may give anything."""

    def multiply_add(
        self, f: Function, operands: list[Operand], within: Interval
    ) -> Operand | None:
        """In 32 bits, if it takes a special instruction to keep it as one."""
        return None

    def wide_product(self, f: Function, index: Operand, scale: int) -> Operand:
        """The 64 bits of a multiple of a 32-bit index."""
        return f.binary("mul nsw", f.resize(index, "i64", signed=True), scale)

    def verbatim(self, f: Function, op: Op, operands: list[Operand]) -> list[Operand]:
        """The results of one of `ops.VERBATIM`."""
        raise CompileError(f"{self.target} cannot run `{op.attribute}`", location=op.location)

    @abstractmethod
    def barrier(self, f: Function, vote: Operand | None, aligned: bool) -> Operand | None:
        """`aligned` says that all threads of the block are sure to reach this very barrier."""

    @abstractmethod
    def printf(self, f: Function, format: bytes, arguments: Sequence[Printed]) -> None:
        """The format is C's."""

    @abstractmethod
    def fault(self, f: Function, details: Sequence[Operand], others_may_hang: bool) -> None:
        """Ends the thread. The details are the number of the site, an index and an extent."""

    @abstractmethod
    def attributes(self) -> dict[str, str]:
        """Those of the entry function."""

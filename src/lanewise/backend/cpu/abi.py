"""What the code of a kernel and the runtime agree on.

The entry is `i1 entry(Worker *, i64 first, i64 end)`. It runs those blocks in order, and gives true
if it was told to stop or faulted.
"""

from __future__ import annotations

from enum import IntEnum

from lanewise.backend.llvm.writer import Function, Operand

PADDING = 256 * 8
"""The bytes on each side of scratch memory that a warp's widest access may read and write back."""


class Field(IntEnum):
    """A record of 64-bit words."""

    def address(self, f: Function, record: Operand) -> Operand:
        return f.index(record, "i64", self.value)

    def get(self, f: Function, record: Operand, element: str = "i64") -> Operand:
        return f.load(element, self.address(f, record))

    def set(self, f: Function, record: Operand, value: Operand) -> None:
        f.store(self.address(f, record), value)


class Worker(Field):
    """One thread's part in a launch."""

    PARAMETERS = 0
    """Points to one word for each parameter."""
    GRID_X = 1
    GRID_Y = 2
    GRID_Z = 3
    SHARED_BYTES = 4
    SCRATCH = 5
    """The block's shared and local memory, and what its warps keep across barriers."""
    FUEL = 6
    """Roughly how many ops may run before the next poll."""
    POLL = 7
    """`i64 poll(Worker *)` gives new fuel, or a negative number to stop."""
    FAULT = 8
    """`void fault(Worker *, i64 site, i64 block, i64 thread, i64 index, i64 extent)`"""
    PRINT = 9
    """`i1 print(Worker *, i64 *words, i64 count)` takes the site and operands; true stops."""
    JOB = 10
    GENERAL = 11
    """The entry that hot code calls for a block that it does not suit."""
    SUITED = 12
    """How many more blocks have suited the hot code than have not."""

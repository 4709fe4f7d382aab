"""Caps a kernel's registers just below an occupancy step, where that costs no spill.

ptxas does not weigh its last few registers against a whole block less on each multiprocessor.
"""

from __future__ import annotations

import math
import re

from lanewise.backend.nvidia.architectures import ARCHITECTURES
from lanewise.backend.nvidia.toolkit import Assembled, assemble
from lanewise.errors import Dim3
from lanewise.ir.nodes import ANY_BLOCK

MAX_SQUEEZE = 1.25
"""How many times the cap a kernel may have wanted. Past that, its loads could not overlap."""
_TYPICAL_WARPS = 8
"""For the occupancy of a kernel whose block is not known."""
_FEWEST = 32
"""So many allow full occupancy on every target."""


def assemble_within_a_step(ptx: str, target: str, entry: str, block: Dim3) -> tuple[str, Assembled]:
    """The PTX, with any cap written into it, and what ptxas makes of that."""
    warps = _TYPICAL_WARPS if block == ANY_BLOCK else -(-math.prod(block) // 32)
    best = ptx, assemble(ptx, target, entry, warps)
    free = best[1].resources
    is_authors = re.search(r"\.(maxnreg|minnctapersm)", _head(ptx, entry)[0])
    if free.registers is None or is_authors or block == ANY_BLOCK:
        return best

    def occupancy(registers: int) -> float:
        return ARCHITECTURES[target].occupancy(warps, registers, free.shared_bytes)

    # A block that cannot be resident at all cannot be launched, so any cap is better.
    lowest = free.registers / MAX_SQUEEZE if free.occupancy else _FEWEST
    for cap in range(free.registers - 1, _FEWEST - 1, -1):
        reached = best[1].resources.occupancy or 0
        if cap < lowest:
            break
        if occupancy(cap) > reached:
            text = capped(ptx, entry, cap)
            tried = assemble(text, target, entry, warps)
            if reached and tried.resources.stack_bytes > free.stack_bytes:
                break
            best = text, tried
    return best


def capped(ptx: str, entry: str, registers: int) -> str:
    end = _head(ptx, entry).end()
    return f"{ptx[:end]}.maxnreg {registers}\n{ptx[end:]}"


def _head(ptx: str, entry: str) -> re.Match[str]:
    """All of the entry's definition that comes before its body."""
    head = re.search(rf"\.entry\s+{re.escape(entry)}(?![\w$])(?:[^{{;]|\";)*(?={{)", ptx)
    assert head is not None
    return head

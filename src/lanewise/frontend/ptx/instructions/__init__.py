"""What each instruction does: one file a family. `step` says how a family is written."""

from lanewise.frontend.ptx.instructions import (
    barriers,
    bits,
    comparisons,
    conversions,
    floats,
    integers,
    memory,
    warps,
)

__all__ = [
    "barriers",
    "bits",
    "comparisons",
    "conversions",
    "floats",
    "integers",
    "memory",
    "warps",
]

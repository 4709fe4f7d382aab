"""What each instruction does: one file a family. `step` says how a family is written."""

from lanewise.frontend.ptx.instructions import (
    async_copies,
    barriers,
    bits,
    comparisons,
    conversions,
    directed,
    floats,
    halves,
    integers,
    matrix_moves,
    matrix_products,
    memory,
    rounded_conversions,
    warps,
)

__all__ = [
    "async_copies",
    "barriers",
    "bits",
    "comparisons",
    "conversions",
    "directed",
    "floats",
    "halves",
    "integers",
    "matrix_moves",
    "matrix_products",
    "memory",
    "rounded_conversions",
    "warps",
]

"""The functions that a kernel can call. Importing this registers them in `intrinsics`."""

from lanewise.frontend.python.library import (
    builtins,
    complexes,
    grids,
    halves,
    introspection,
    libdevice,
    maths,
    memory,
    reductions,
    threads,
    ufuncs,
    vectors,
    views,
    warps,
)

__all__ = [
    "builtins",
    "complexes",
    "grids",
    "halves",
    "introspection",
    "libdevice",
    "maths",
    "memory",
    "reductions",
    "threads",
    "ufuncs",
    "vectors",
    "views",
    "warps",
]

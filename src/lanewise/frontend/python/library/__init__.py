"""The functions that a kernel can call. Importing this registers them in `intrinsics`."""

from lanewise.frontend.python.library import (
    builtins,
    introspection,
    maths,
    memory,
    reductions,
    threads,
    ufuncs,
    views,
    warps,
)

__all__ = [
    "builtins",
    "introspection",
    "maths",
    "memory",
    "reductions",
    "threads",
    "ufuncs",
    "views",
    "warps",
]

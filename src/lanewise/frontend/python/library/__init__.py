"""The functions that a kernel can call. Importing this registers them in `intrinsics`."""

from lanewise.frontend.python.library import builtins, maths, memory, threads, warps

__all__ = ["builtins", "maths", "memory", "threads", "warps"]

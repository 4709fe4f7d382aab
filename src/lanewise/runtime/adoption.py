"""`lanewise.adopt`: the kernels of other compilers."""

from __future__ import annotations

from typing import Any

from lanewise.errors import CompileError
from lanewise.runtime.python_kernels import OPTIONS, JitFunction


def adopt(kernel: Any) -> Any:
    """Takes over a kernel that was made by `numba.cuda.jit` or `triton.jit`, with its options."""
    packages = {kind.__module__.partition(".")[0] for kind in type(kernel).__mro__}
    if "lanewise" in packages:
        return kernel
    if "triton" in packages:
        from lanewise.runtime.triton.kernels import Adopted

        return Adopted(kernel)
    if not hasattr(kernel, "py_func") or not hasattr(kernel, "targetoptions"):
        raise CompileError(f"cannot adopt {kernel!r}", "Pass a kernel of Numba's or Triton's.")
    options = {name: setting for name, setting in kernel.targetoptions.items() if name in OPTIONS}
    declared = () if getattr(kernel, "_can_compile", True) else kernel.signatures
    return JitFunction(kernel.py_func, declared, **options)

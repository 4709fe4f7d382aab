"""Lanewise: an optimizing compiler for GPU kernels that also runs them on the CPU."""

from lanewise import cuda, types, warp
from lanewise.check import launch_checked
from lanewise.errors import CompileError, Error, KernelError, LaunchError
from lanewise.runtime.adoption import adopt
from lanewise.runtime.dispatch import Launch
from lanewise.runtime.modules import load
from lanewise.runtime.options import options

Launch.checked = staticmethod(launch_checked)

__all__ = [
    "CompileError",
    "Error",
    "KernelError",
    "LaunchError",
    "adopt",
    "cuda",
    "load",
    "options",
    "types",
    "warp",
]

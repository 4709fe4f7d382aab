"""Which device a launch runs on."""

from __future__ import annotations

from typing import Any

from lanewise.errors import LaunchError
from lanewise.runtime.arguments import named_leaves
from lanewise.runtime.nvidia.driver import Gpu, open_gpu, prefers_gpu
from lanewise.runtime.nvidia.memory import GpuMemory
from lanewise.runtime.options import Options


def gpu_for(accepted: dict[str, Any], needs_host: bool, options: Options) -> Gpu | None:
    """None is the CPU."""
    leaves = named_leaves([*accepted.values()], [*accepted])
    names = {leaf.home.gpu: name for name, leaf in leaves if isinstance(leaf, GpuMemory)}
    if needs_host:
        if names or options.device not in (None, "cpu"):
            problem = "a GPU cannot follow pointers into the host arrays that the module exposes"
            raise LaunchError(problem, "Expose and point to `cuda.to_device` arrays instead.")
        return None
    if not names:
        return open_gpu() if prefers_gpu(options) else None
    (gpu, name), *others = names.items()
    if options.device == "cpu":
        remedy = "Copy it to the host, or leave `device` unset."
        raise LaunchError(f"argument `{name}` is on a GPU, and the launch is on the CPU", remedy)
    if others:
        problem = f"arguments `{name}` and `{others[0][1]}` are on different GPUs"
        raise LaunchError(problem, "Copy them to one.")
    return gpu

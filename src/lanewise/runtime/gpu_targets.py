"""The GPU targets by name. Their back ends are imported on first use, to keep start-up short."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lanewise.backend.gpu.code import WIDEST_ACCESS, GpuCode, GpuOptions
from lanewise.errors import CompileError
from lanewise.ir.nodes import Kernel
from lanewise.ir.signature import address_of

Alignments = tuple[tuple[int, int], ...]


class GpuTarget(NamedTuple):
    warp_size: int
    compile: Callable[[Kernel, str, GpuOptions], GpuCode]


@cache
def gpu_targets() -> dict[str, GpuTarget]:
    from lanewise.backend import amd, nvidia

    targets = dict.fromkeys(nvidia.ARCHITECTURES, GpuTarget(32, nvidia.compile_for_nvidia))
    for name, architecture in amd.ARCHITECTURES.items():
        targets[name] = GpuTarget(architecture.warp_size, amd.compile_for_amd)
    return targets


def gpu_target(name: str) -> GpuTarget:
    if not isinstance(name, str) or name not in gpu_targets():
        remedy = f"Use one of: cpu, {', '.join(gpu_targets())}."
        raise CompileError(f"there is no target {name!r}", remedy)
    return gpu_targets()[name]


def alignments_of(parameters: Sequence[Any]) -> Alignments:
    """The launch fact that only GPUs use: which pointers allow the widest access."""
    return tuple(
        (position, WIDEST_ACCESS)
        for position, given in enumerate(parameters)
        if isinstance(given, np.ndarray) and address_of(given) % WIDEST_ACCESS == 0
    )

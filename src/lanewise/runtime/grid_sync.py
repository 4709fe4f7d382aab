"""Launches of kernels that synchronize their whole grid, whose blocks must all run at once."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.runtime.arrays import to_device
from lanewise.runtime.compiled import Compiled
from lanewise.runtime.dispatch import Launch
from lanewise.runtime.nvidia.driver import open_gpu, prefers_gpu
from lanewise.runtime.options import current_options, options

_MAX_BLOCKS_ON_CPU = 256


def max_blocks() -> int:
    """On a GPU, one for each multiprocessor, which holds any block that can run at all."""
    if prefers_gpu(current_options()):
        return int(open_gpu().device.properties.multiprocessor_count)
    return _MAX_BLOCKS_ON_CPU


class GridLaunch(Launch):
    """On the CPU each block has a thread of its own."""

    def __call__(self, *arguments: Any) -> None:
        blocks, settings = math.prod(self._geometry.grid), current_options()
        if blocks > max_blocks():
            problem = f"a kernel that synchronizes its grid cannot have {blocks} blocks"
            raise LaunchError(problem, f"Use at most {max_blocks()}, with a grid-stride loop.")
        if prefers_gpu(settings):
            super().__call__(*arguments, to_device(np.zeros(1, np.int64)))
            return
        if settings.check and blocks > 1:
            warnings.warn(
                "a grid that synchronizes is checked only if it is one block", stacklevel=2
            )
        with options(device="cpu", threads=blocks, check=settings.check and blocks == 1):
            super().__call__(*arguments, np.zeros(1, np.int64))

    def compile(self, *arguments: Any, **settings: Any) -> Compiled:
        return super().compile(*arguments, np.zeros(1, np.int64), **settings)

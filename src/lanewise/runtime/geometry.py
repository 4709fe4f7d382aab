"""Reads and checks what stands between the brackets of a launch."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from lanewise.analysis.intervals import MAX_SHARED_BYTES
from lanewise.errors import Dim3, LaunchError
from lanewise.ir.nodes import ANY_BLOCK, MAX_BLOCK_THREADS, MAX_GRID
from lanewise.passes.launch_facts import SMALL_LIMIT
from lanewise.runtime.streams import Stream


class Geometry(NamedTuple):
    grid: Dim3
    block: Dim3
    stream: Stream | None = None
    shared_bytes: int = 0

    @property
    def max_grid(self) -> Dim3:
        """The launch fact about the grid: along x, most have few blocks, or else few threads."""
        classes = MAX_GRID[1], (SMALL_LIMIT - 1) // self.block[0], MAX_GRID[0]
        return (next(most for most in classes if self.grid[0] <= most), *MAX_GRID[1:])


def read_geometry(configuration: Any) -> Geometry:
    if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
        raise LaunchError(
            f"a launch takes a grid and a block, not {configuration!r}",
            "Write `kernel[grid, block]` or `kernel[grid, block, stream, shared_bytes]`.",
        )
    grid, block, stream, shared = (*configuration, 0, 0)[:4]
    grid, block = _extents("grid", grid, MAX_GRID), _extents("block", block, ANY_BLOCK)
    if math.prod(block) > MAX_BLOCK_THREADS:
        raise LaunchError(
            f"the block {block} has {math.prod(block)} threads",
            f"Use at most {MAX_BLOCK_THREADS} threads in a block, and more blocks.",
        )
    if not isinstance(stream, Stream | None) and stream != 0:
        raise LaunchError(f"the stream cannot be {stream!r}", "Pass `cuda.stream()`, or 0.")
    shared_bytes = _integer("the size of dynamic shared memory", shared)
    check_shared_memory(0, shared_bytes)
    return Geometry(grid, block, stream if isinstance(stream, Stream) else None, shared_bytes)


def check_shared_memory(static: int, dynamic: int) -> None:
    if dynamic < 0 or static + dynamic > MAX_SHARED_BYTES:
        raise LaunchError(
            f"a block cannot have {static} bytes of static and {dynamic} of dynamic shared memory",
            f"Use from 0 to {MAX_SHARED_BYTES} bytes of shared memory in all.",
        )


def _integer(role: str, given: Any) -> int:
    try:
        return operator.index(given)
    except TypeError:
        remedy = "Divide with `//`, or convert it with `int`."
        raise LaunchError(f"{role} must be an integer, not {given!r}", remedy) from None


def _extents(role: str, given: Any, limits: Dim3) -> Dim3:
    listed = given if isinstance(given, tuple | list) else (given,)
    if not 1 <= len(listed) <= 3:
        raise LaunchError(f"the {role} {given!r} has {len(listed)} axes", "Give it 1, 2 or 3.")
    x, y, z = (*(_integer(f"each extent of the {role}", n) for n in listed), 1, 1)[:3]
    for axis, extent, limit in zip("xyz", (x, y, z), limits, strict=True):
        if not 1 <= extent <= limit:
            raise LaunchError(
                f"the {role} cannot have {extent} along {axis}", f"Use from 1 to {limit}."
            )
    return x, y, z

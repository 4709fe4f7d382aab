"""`cuda.cg`: a barrier for the whole grid, whose blocks must all run at once."""

from __future__ import annotations

from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.intrinsics import Namespace, intrinsic
from lanewise.frontend.python.terms import Static, Term

cuda: Any = Namespace("cuda")
_GRID = Namespace("cuda.cg.GridGroup")
Namespace("cuda.cg")

# A loop with a count stays in lockstep, as may this one: it never waits for its own block.
_PATIENCE = 2**50


def _meet(arrivals: Any) -> None:
    cuda.syncthreads()
    if cuda.threadIdx.x | cuda.threadIdx.y | cuda.threadIdx.z == 0:
        blocks = cuda.gridDim.x * cuda.gridDim.y * cuda.gridDim.z
        cuda.threadfence()
        due = (cuda.atomic.add(arrivals, 0, 1) // blocks + 1) * blocks
        for _ in range(_PATIENCE):
            if cuda.atomic.add(arrivals, 0, 0) >= due:
                break
            cuda.nanosleep(20)
        cuda.threadfence()
    cuda.syncthreads()


@intrinsic("cuda.cg.this_grid")
def _this_grid(emit: Emitter) -> Term:
    return Static(_GRID)


@intrinsic("cuda.cg.GridGroup.sync")
def _sync(emit: Emitter) -> None:
    if emit.grid_arrivals is None:
        raise CompileError(
            "the launch could not tell beforehand that this kernel synchronizes its grid",
            "Call `cuda.cg.this_grid()` in the kernel itself.",
        )
    emit.inline(_meet, emit.grid_arrivals)

"""Rewrites a kernel that lockstep cannot run into a loop of resumable steps that it can.

The result follows the interpreter's rule for which lanes run when, with a straight stretch of code
in place of each single op. Its own barriers are reached by every thread, and its warp operations
name only active lanes.
"""

from __future__ import annotations

from lanewise.analysis.lockstep import polling_loops
from lanewise.backend.resumable.scheduler import schedule
from lanewise.backend.resumable.state import State
from lanewise.backend.resumable.steps import Splitter, suspension_points
from lanewise.backend.resumable.watch import watch
from lanewise.ir.nodes import Kernel


def make_resumable(kernel: Kernel) -> None:
    state, pollers = State(), polling_loops(kernel)
    points = suspension_points(kernel, pollers)
    for loop in pollers:
        watch(kernel, loop, state)
    splitter = Splitter(kernel, state, points, pollers)
    kernel.body = schedule(kernel, state, splitter.split())

"""The passes for tile kernels, and the forms of a kernel that they lead to."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from functools import partial

from lanewise.analysis.known import Known
from lanewise.ir.nodes import Kernel
from lanewise.passes import MAX_STEPS, OBSERVER, Pass, tidy
from lanewise.passes.closed_forms import close_counters
from lanewise.passes.counted_loops import count_loops
from lanewise.passes.guards import guards_to_bounds
from lanewise.passes.tiles.carried_offsets import carry_offsets
from lanewise.passes.tiles.equal_arms import merge_arms
from lanewise.passes.tiles.fission import separate_sums, split_loops
from lanewise.passes.tiles.last_pass import peel_masks
from lanewise.passes.tiles.loads import hoist_loads, share_loads
from lanewise.passes.tiles.repeats import roll_repeats
from lanewise.passes.tiles.wheres import sink_into_stores, sink_out_of_loops
from lanewise.passes.unswitch import unswitch

CANONICAL: tuple[Pass, ...] = (
    # A condition that is loaded in each pass is invariant only once its load has left the loop.
    hoist_loads,
    close_counters,
    count_loops,
    guards_to_bounds,
    unswitch,
    share_loads,
)
MERGING: tuple[Pass, ...] = (merge_arms, roll_repeats)


def _splitting(registers: int) -> tuple[Pass, ...]:
    """`registers` is how many a program has for its sums."""
    under_pressure = (
        partial(step, registers=registers) for step in (sink_into_stores, split_loops)
    )
    return sink_out_of_loops, *under_pressure


def run(kernel: Kernel, passes: tuple[Pass, ...]) -> bool:
    """Runs the earliest pass that has something to do, until none has."""
    observe = OBSERVER.get()
    for steps in range(MAX_STEPS):
        # A branch that a pass has decided is gone only after the second.
        tidy(kernel)
        tidy(kernel)
        observe("tidy", kernel)
        known = Known(kernel)
        step = next((step for step in passes if step(kernel, known)), None)
        if step is None:
            return steps > 0
        observe(getattr(step, "func", step).__name__, kernel)
    tidy(kernel)
    return True


class Change(Enum):
    NONE = auto()
    """The loops and branches are as they were written."""
    RESTRUCTURED = auto()
    LAST_RESORT = auto()
    """It loads more in order to hold less, which pays only where no other form fits."""


def forms(kernel: Kernel, registers: int) -> Iterator[Change]:
    """Edits the kernel stage by stage, and stops at each form that a GPU might prefer."""
    OBSERVER.get()("source", kernel)
    yield Change.RESTRUCTURED if run(kernel, CANONICAL) else Change.NONE
    # Splitting alone leaves Triton with several copies of a loop, and shared memory for each.
    if run(kernel, _splitting(registers)) | run(kernel, MERGING):
        yield Change.RESTRUCTURED
    if run(kernel, (peel_masks,)):
        yield Change.RESTRUCTURED
    if run(kernel, (separate_sums,)):
        yield Change.LAST_RESORT


def optimize_for_cpu(kernel: Kernel) -> None:
    """Sums are in memory there, so a loop is split only to become like another. Masks are cheap."""
    splitting = _splitting(registers=2**62)
    for passes in CANONICAL, splitting, MERGING, (carry_offsets,):
        run(kernel, passes)

"""The optimizer: one file a pass, and the table that orders them.

Each pass expects a tidy kernel, in which sums are canonical and whatever is invariant stands
outside its loop. It edits the kernel in place and says whether it did.
"""

from __future__ import annotations

from collections.abc import Callable

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel
from lanewise.passes.closed_forms import close_counters
from lanewise.passes.code_motion import place_pure_ops
from lanewise.passes.counted_loops import count_loops
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.editing import rewrite
from lanewise.passes.guards import guards_to_bounds
from lanewise.passes.invariant_accesses import hoist_accesses
from lanewise.passes.registers import arrays_to_registers, remark_on_arrays_in_memory
from lanewise.passes.simplify import simplify
from lanewise.passes.strength_reduction import reduce_strength
from lanewise.passes.unroll import unroll
from lanewise.passes.unswitch import unswitch
from lanewise.passes.wide_indices import widen_indices

Observer = Callable[[str, Kernel], None]
"""Sees the kernel after each step that changed it, with the step's name."""

PASSES: tuple[Callable[[Kernel, Known], bool], ...] = (
    # Canonical form. Tests are solved for the number of the pass, so counters are closed first.
    close_counters,
    count_loops,
    guards_to_bounds,
    # Before anything leaves a loop, so that it leaves each copy as if the source had spelled both.
    unswitch,
    # Cost. Unrolling makes the indices constant that an array in registers needs.
    unroll,
    arrays_to_registers,
    hoist_accesses,
    widen_indices,
)
MAX_STEPS = 64


def tidy(kernel: Kernel) -> None:
    simplify(kernel)
    remove_dead_code(kernel)
    place_pure_ops(kernel)


def optimize(kernel: Kernel, observe: Observer = lambda name, kernel: None) -> None:
    """Runs the earliest pass that has something to do, until none has."""
    if not kernel.checked:
        rewrite(kernel.body, ops.CHECK, lambda builder, op: True)
    # A branch is known to be cheap enough to flatten only once its arms are tidy.
    tidy(kernel)
    for _ in range(MAX_STEPS):
        tidy(kernel)
        observe("tidy", kernel)
        known = Known(kernel)
        step = next((step for step in PASSES if step(kernel, known)), None)
        if step is None:
            break
        observe(step.__name__, kernel)
    # Last, since `close_counters` would undo it. A GPU's back end chooses its own counters.
    if not kernel.for_gpu and reduce_strength(kernel):
        observe("reduce_strength", kernel)
    tidy(kernel)
    observe("tidy", kernel)
    remark_on_arrays_in_memory(kernel)

"""The optimizer: one file a pass, and the table that orders them.

Each pass expects a tidy kernel, in which sums are canonical and whatever is invariant stands
outside its loop. It edits the kernel in place and says whether it did.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel
from lanewise.passes.accumulators import promote_accumulators
from lanewise.passes.array_bounds import bound_by_arrays, walk_whole_arrays
from lanewise.passes.atomics import combine_per_thread, combine_per_warp
from lanewise.passes.carried_bounds import bound_carried
from lanewise.passes.chosen_lines import join_chosen_lines
from lanewise.passes.closed_forms import close_counters
from lanewise.passes.code_motion import place_pure_ops
from lanewise.passes.counted_loops import count_loops
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.dead_stores import drop_dead_stores
from lanewise.passes.divided_counters import factor_divisors, nest_divided_counters
from lanewise.passes.editing import rewrite
from lanewise.passes.guards import guards_to_bounds
from lanewise.passes.interior import split_full_loops, split_interior
from lanewise.passes.invariant_accesses import hoist_invariants
from lanewise.passes.lagging import close_lagging_values
from lanewise.passes.narrowing import narrow_carried
from lanewise.passes.periods import unroll_by_period
from lanewise.passes.reciprocals import multiply_by_reciprocals
from lanewise.passes.registers import (
    arrays_to_registers,
    branch_on_chosen_arrays,
    indices_to_choices,
    remark_on_arrays_in_memory,
)
from lanewise.passes.reloads import carry_reloads
from lanewise.passes.simplify import simplify
from lanewise.passes.split_loops import split_loops
from lanewise.passes.strength_reduction import reduce_strength
from lanewise.passes.sunk_stores import store_in_arms
from lanewise.passes.tables import share_tables
from lanewise.passes.twin_arms import merge_twin_arms
from lanewise.passes.unroll import unroll
from lanewise.passes.unswitch import unswitch
from lanewise.passes.wide_indices import widen_indices
from lanewise.passes.wrapless import assume_no_wrapping

Pass = Callable[[Kernel, Known], bool]
Observer = Callable[[str, Kernel], None]
"""Sees the kernel after each step that changed it, with the step's name."""
OBSERVER: ContextVar[Observer] = ContextVar("lanewise.observer", default=lambda name, kernel: None)
"""The observer of whatever this thread compiles."""

PASSES: tuple[Pass, ...] = (
    # Canonical form. Tests are solved for the number of the pass, so counters are closed first.
    close_counters,
    close_lagging_values,
    count_loops,
    guards_to_bounds,
    # Before the arms drift apart, as they do once a pass knows which of them it is in.
    merge_twin_arms,
    # Before anything leaves a loop, so that it leaves each copy as if the source had spelled both.
    unswitch,
    join_chosen_lines,
    # Private memory. Unrolling makes the indices constant that an array in registers needs.
    unroll,
    store_in_arms,
    branch_on_chosen_arrays,
    arrays_to_registers,
    share_tables,
    bound_by_arrays,
    walk_whole_arrays,
    assume_no_wrapping,
    unroll_by_period,
    factor_divisors,
    nest_divided_counters,
    split_loops,
    # The last resort for an array, once no loop can make its indices constant.
    indices_to_choices,
    bound_carried,
    narrow_carried,
    # Memory. An accumulator's check must have left the loop before the accumulator can.
    hoist_invariants,
    promote_accumulators,
    carry_reloads,
    drop_dead_stores,
    combine_per_thread,
    combine_per_warp,
    # These copy code, so they come after all that shrinks it.
    split_full_loops,
    split_interior,
    # This hides that two indices are a pass apart, which `carry_reloads` looks for.
    widen_indices,
    # This hides the range of a quotient.
    multiply_by_reciprocals,
)
ONCE = frozenset({factor_divisors, split_full_loops, split_interior})
"""These would find the same work again in what they leave."""
GPU_ONLY = frozenset({merge_twin_arms, multiply_by_reciprocals, split_full_loops, split_interior})
"""The CPU's back end has its own ways, and would gather through a chosen pointer."""
MAX_STEPS = 96


def tidy(kernel: Kernel) -> None:
    simplify(kernel)
    remove_dead_code(kernel)
    place_pure_ops(kernel)


def optimize(
    kernel: Kernel, observe: Observer | None = None, passes: Sequence[Pass] = PASSES
) -> None:
    """Runs the earliest pass that has something to do, until none has."""
    if not kernel.checked:
        rewrite(kernel.body, ops.CHECK, lambda builder, op: True)
    observe = observe or OBSERVER.get()
    observe("source", kernel)
    remaining = [step for step in passes if kernel.for_gpu or step not in GPU_ONLY]
    # A branch is known to be cheap enough to flatten only once its arms are tidy. So no pass may
    # judge a branch before the second round.
    tidy(kernel)
    if close_counters(kernel, Known(kernel)):
        observe(close_counters.__name__, kernel)
    for steps_left in reversed(range(MAX_STEPS)):
        tidy(kernel)
        observe("tidy", kernel)
        known = Known(kernel)
        step = next((step for step in remaining if steps_left and step(kernel, known)), None)
        if step is None:
            break
        observe(step.__name__, kernel)
        if step in ONCE:
            remaining.remove(step)
    # Last, since `count_loops` would undo it. A GPU's back end chooses its own counters.
    if not kernel.for_gpu and reduce_strength(kernel, known):
        observe(reduce_strength.__name__, kernel)
        tidy(kernel)
        observe("tidy", kernel)
    remark_on_arrays_in_memory(kernel)

"""Compiles a kernel again, for the blocks that launches like those already seen mostly have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lanewise.analysis.known import Known
from lanewise.backend.cpu import CpuCode, copy_of
from lanewise.backend.cpu.code import MachineCode, generate, lower
from lanewise.backend.cpu.frame import Plan
from lanewise.backend.cpu.hot.axes import swap_axes
from lanewise.backend.cpu.hot.conversions import narrow_conversions
from lanewise.backend.cpu.hot.enumeration import enumerate_checks
from lanewise.backend.cpu.hot.late_checks import check_before_loops, check_before_wrapping
from lanewise.backend.cpu.hot.locality import (
    add_prefetches,
    interchange_loops,
    prefetch_rows,
    stream_stores,
)
from lanewise.backend.cpu.hot.probe import Probe
from lanewise.backend.cpu.hot.rows import split_rows
from lanewise.backend.cpu.hot.runs import join_runs, unroll_along_rows
from lanewise.backend.cpu.hot.samples import Launch, Samples
from lanewise.backend.cpu.hot.speculation import share_passing, speculate
from lanewise.backend.cpu.hot.tallies import tally_atomics
from lanewise.backend.cpu.hot.unrolling import unroll_rounds, unroll_short_loops
from lanewise.backend.cpu.hot.width import choose_width, set_width
from lanewise.backend.cpu.known import KnownOnCpu
from lanewise.backend.llvm.host import Effort
from lanewise.ir.nodes import Kernel
from lanewise.passes import tidy
from lanewise.passes.accumulators import promote_accumulators
from lanewise.passes.closed_forms import close_counters
from lanewise.passes.code_motion import place_pure_ops
from lanewise.passes.counted_loops import count_loops
from lanewise.passes.dead_code import remove_dead_code
from lanewise.passes.dead_stores import drop_dead_stores
from lanewise.passes.invariant_accesses import hoist_invariants
from lanewise.passes.registers import arrays_to_registers

_SUITING_SHARE = 0.3


@dataclass(frozen=True)
class HotCode:
    machine_code: MachineCode
    kernel: Kernel
    """As it was lowered."""

    def suits(self, launch: Launch) -> bool:
        return share_passing(self.kernel, Samples([launch])) >= _SUITING_SHARE


def compile_hot(code: CpuCode, launches: Sequence[Launch]) -> HotCode:
    """The code suits all the launches, and is tuned for the last."""
    kernel, processor, launch = copy_of(code.source), code.general.plan.processor, launches[-1]
    swapped = False
    # Resumable steps keep their own order of lanes, and only LLVM works harder on them.
    if not code.resumable:
        _specialize(kernel, launches)
        swapped = swap_axes(Probe(kernel, launch))
        set_width(kernel, choose_width(kernel, processor, Probe(kernel, launch)))
        _run(kernel, narrow_conversions, check_before_loops, unroll_along_rows)
    lower(kernel)
    # From here on nothing is simplified, which would turn these branches back into choices.
    if check_before_wrapping(kernel, KnownOnCpu(kernel)):
        remove_dead_code(kernel)
        place_pure_ops(kernel)
    probe = Probe(kernel, launch)
    if not code.resumable:
        for step in interchange_loops, stream_stores, tally_atomics, add_prefetches:
            step(probe)
    effort = Effort.FULL if kernel.warp_size > 1 else Effort.PACKING
    plan = Plan(processor, effort, probe.busiest(), swapped)
    if not code.resumable:
        join_runs(KnownOnCpu(kernel), plan.busiest)
        prefetch_rows(probe)
    return HotCode(generate(KnownOnCpu(kernel), plan, code.sites), kernel)


def _specialize(kernel: Kernel, launches: Sequence[Launch]) -> None:
    _run(kernel, close_counters)
    # An inner loop's rounds may be counted only once the outer one is unrolled.
    if _run(kernel, unroll_rounds):
        _run(kernel, count_loops, unroll_rounds)
    if split_rows(Probe(kernel, launches[-1]), KnownOnCpu(kernel)):
        tidy(kernel)
    speculate(kernel, Samples(launches))
    tidy(kernel)
    # Constant sizes and fewer checks give these new work.
    _run(kernel, unroll_short_loops, enumerate_checks)
    _run(kernel, arrays_to_registers, hoist_invariants, promote_accumulators, drop_dead_stores)


def _run(kernel: Kernel, *passes: Callable[[Kernel, Known], bool]) -> bool:
    changed, known = False, KnownOnCpu(kernel)
    for step in passes:
        if step(kernel, known):
            tidy(kernel)
            changed, known = True, KnownOnCpu(kernel)
    return changed

"""From a launch to its report."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from lanewise.backend.gpu.code import EntryParameter, GpuCode, Interface
from lanewise.backend.nvidia import toolkit
from lanewise.backend.resources import Resources
from lanewise.errors import CompileError, Error, KernelError
from lanewise.explain import costs, fixes, memory_costs, occupancy
from lanewise.explain.counters import Counters, count
from lanewise.explain.evidence import Evidence
from lanewise.explain.ranking import ranked
from lanewise.explain.reports import Figures, Note, Report
from lanewise.explain.subjects import Code, Subject, subject_of
from lanewise.runtime.dispatch import Launch
from lanewise.runtime.variants import compiling
from lanewise.runtime.vendor.estimate import estimate

SAMPLED_BLOCKS = 64

Finder = Callable[[Evidence], Iterator[Note]]

FOR_ANY_KERNEL: tuple[Finder, ...] = (
    fixes.by_passes,
    memory_costs.scattered_accesses,
    memory_costs.bank_conflicts,
    memory_costs.collisions,
    occupancy.spills,
    occupancy.missed_steps,
    occupancy.ragged_blocks,
)
FOR_LANES: tuple[Finder, ...] = (
    memory_costs.arrays_on_the_stack,
    costs.float64,
    costs.divisions,
    costs.powers,
    costs.negative_indices,
    costs.short_loops,
    costs.divergence,
    fixes.arrays_off_the_stack,
    fixes.constant_bounds,
    fixes.signed_indices,
    fixes.unsigned_indices,
    fixes.small_divisions,
    fixes.loads_above_stores,
    fixes.widened_accesses,
    fixes.regrouped_lanes,
)


def explain(
    launch: Any,
    /,
    *arguments: Any,
    target: str | None = None,
    blocks: int = SAMPLED_BLOCKS,
    **keywords: Any,
) -> Report:
    """Explains `launch(*arguments)`, where `launch` is `kernel[grid, block]`.

    At most `blocks` blocks run, on copies of the arrays. `keywords` are a Triton kernel's.
    """
    target = target or default_target()
    if isinstance(launch, Launch) and not keywords:
        return report_on(subject_of(launch, arguments, target), blocks)
    if type(launch).__module__.startswith("lanewise.runtime.triton"):
        from lanewise.explain.tile_subjects import tile_subject

        runner, grid, arguments, keywords = launch.settled(arguments, keywords)
        return report_on(tile_subject(runner, grid, arguments, keywords, target), blocks)
    remedy = "Pass `kernel[grid, block]`, and then the arguments in order."
    raise Error(f"cannot explain {launch!r} with these arguments", remedy)


@cache
def default_target() -> str:
    """Without NVIDIA's tools there are still remarks, but no resources and no counters."""
    try:
        toolkit.assemble(".version 7.8\n.target sm_90\n.entry e() { ret; }", "sm_90", "e", 1)
    except CompileError:
        return "cpu"
    return "sm_90"


def report_on(subject: Subject, blocks: int = SAMPLED_BLOCKS) -> Report:
    if blocks < 1:
        raise Error(f"cannot count {blocks} blocks", "Ask for one or more.")
    caveats = subject.caveats
    if subject.is_launch and not subject.target.startswith("sm_"):
        caveats.append("Counters need an NVIDIA target, and the `cuda` extra.")
    try:
        theirs = subject.vendor()
    except Error as error:
        theirs = None
        caveats.append(f"There are no figures for the vendor's compiler: {error.problem}.")
    vendor, counters = _figures(subject, theirs, blocks) if theirs else (None, None)
    if vendor and subject.origin != "lanewise":
        caveats.append(
            f"For this launch Lanewise takes {vendor.compiler}'s code, as its own is no better."
        )
        ours = replace(
            vendor, compiler=subject.ours.compiler, resources=_used(subject, subject.ours)
        )
    else:
        ours, counters = _figures(subject, subject.ours, blocks)
    evidence = Evidence(subject, ours, vendor, theirs)
    with compiling(subject.location):
        finders = FOR_ANY_KERNEL + FOR_LANES * evidence.has_lanes
        major, minor = ranked([note for find in finders for note in find(evidence)], evidence)
    return Report(
        subject.name,
        subject.location,
        subject.target,
        subject.geometry,
        subject.is_launch,
        major,
        minor,
        ours,
        vendor,
        evidence.profile,
        counters.counted_blocks if counters else 0,
        caveats,
        subject.stages,
        subject.ir.partition("\n")[2],
    )


def _used(subject: Subject, code: Code) -> Resources:
    return occupancy.in_launch(code.resources, subject.target, subject.geometry)


def _figures(subject: Subject, code: Code, blocks: int) -> tuple[Figures, Counters | None]:
    figures, geometry = Figures(code.compiler, _used(subject, code)), subject.geometry
    if not subject.target.startswith("sm_"):
        return figures, None
    if subject.is_launch and subject.is_countable:
        try:
            counters = count(
                code.asm,
                code.entry,
                (
                    geometry.grid,
                    geometry.block,
                    0,
                    geometry.shared_bytes + code.requested_shared_bytes,
                ),
                code.parameters,
                variables=code.variables,
                source_name=subject.source_name,
                max_blocks=blocks,
                addresses=code is subject.ours or subject.origin != "lanewise",
            )
            return replace(figures, counted=counters.profile), counters
        except (CompileError, KernelError) as error:
            subject.caveats.append(f"{code.compiler}'s code was not counted: {error.problem}.")
            if isinstance(error, CompileError) and subject.target != "sm_80":
                subject.caveats.append("Code for the target sm_80 has fewer such instructions.")
    passed = tuple(EntryParameter((n,)) for n in range(len(code.parameters)))
    interface = Interface(code.entry, passed, (), frozenset())
    whole = GpuCode(subject.target, code.asm, b"", code.resources, interface)
    return replace(figures, estimated_work=estimate(whole, geometry, code.parameters)), None

"""Counts what a launch does, by running its PTX on the CPU."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lanewise.errors import Dim3, Location
from lanewise.explain.copies import copied
from lanewise.explain.probes import Probes, Reading, run_only
from lanewise.frontend.cxx import read_ptx
from lanewise.frontend.ptx import Program
from lanewise.frontend.ptx.syntax import Function, Instruction
from lanewise.ir.nodes import Kernel
from lanewise.passes import tidy
from lanewise.passes.launch_facts import apply_facts
from lanewise.runtime.geometry import read_geometry
from lanewise.runtime.gpu_weights import Cost, cost_of, is_access, is_atomic, is_integer, space_of
from lanewise.runtime.modules import Module, ModuleKernel
from lanewise.runtime.options import options
from lanewise.runtime.variants import Specialization


@dataclass(frozen=True)
class Count:
    """What one instruction did, in the blocks that ran."""

    instruction: Instruction
    location: Location
    reading: Reading

    @property
    def cost(self) -> Cost:
        return cost_of(self.instruction)

    @property
    def work(self) -> int:
        runs, lanes, repeats, _ = self.reading
        if not is_atomic(self.instruction):
            return self.cost.weight * runs
        # The assembler combines a warp's integer atomics on one address.
        return self.cost.weight * (lanes - (repeats if is_integer(self.instruction) else 0))


@dataclass(frozen=True)
class Counters:
    counts: list[Count]
    """For each instruction that ran and is not free."""
    blocks: int
    counted_blocks: int
    results: list[Any]
    """The parameters as those blocks left them."""

    @property
    def scale(self) -> float:
        return self.blocks / self.counted_blocks

    @property
    def work(self) -> float:
        """Of the whole launch."""
        return self.scale * sum(count.work for count in self.counts)


def count(
    ptx: str,
    entry: str,
    configuration: tuple[Any, ...],
    parameters: Sequence[Any],
    *,
    max_blocks: int | None = None,
    addresses: bool = False,
) -> Counters:
    """Launches `entry[configuration](*parameters)`, on copies of the arrays.

    A grid of over `max_blocks` is sampled. `addresses` keeps a sample of each access's requests.
    """
    module = read_ptx(ptx, "<PTX>").module
    kernel, grid = module.kernels[entry], read_geometry(configuration).grid
    functions = Program(module).reached(kernel)
    locations, blocks = _locations(functions), _sample(grid, max_blocks, functions)
    probes = Probes(kernel, addresses)
    for function in functions:
        probes.instrument(function)
    if len(blocks) < math.prod(grid):
        run_only(kernel, blocks)
    module.variables.append(probes.records)
    loaded = Module("<PTX>", Program(module))
    probed = loaded[entry]
    probed.optimized = partial(_as_written, probed)  # type: ignore[method-assign, assignment]
    copies = copied(parameters)
    with options(device="cpu", warp_size=32, check=False, threads=1):
        probed[configuration](*(copy.passed for copy in copies))
    words = loaded.variable(probes.records.name, np.int64)
    readings = ((probe, probe.read(words)) for probe in probes.placed)
    counts = [
        Count(instruction, locations[instruction], reading)
        for probe, reading in readings
        for instruction in probe.instructions
        if reading.runs
    ]
    return Counters(counts, math.prod(grid), len(blocks), [copy.value for copy in copies])


def _as_written(probed: ModuleKernel, specialization: Specialization, *_: object) -> Kernel:
    """One run does not repay optimizing, and no pass should have a hand in its own count."""
    kernel = probed.translate(specialization.types, specialization.setting)
    apply_facts(kernel, specialization.types, specialization.facts)
    tidy(kernel)
    return kernel


def _locations(functions: list[Function]) -> dict[Instruction, Location]:
    """A library's code is charged to the first line that calls it. Callers come first."""
    found: dict[Instruction, Location] = {}
    call_sites: dict[str | None, Location] = {}
    for function in functions:
        caller = call_sites.get(function.name)
        for instruction in function.instructions:
            is_foreign = instruction.in_library or instruction.location.file == "<PTX>"
            found[instruction] = caller if caller and is_foreign else instruction.location
            call_sites.setdefault(instruction.callee, found[instruction])
    return found


def _sample(grid: Dim3, most: int | None, functions: list[Function]) -> range:
    blocks = math.prod(grid)
    if most is None or blocks <= most:
        return range(blocks)
    # A block may wait for any earlier one.
    if any(_may_poll(x) for function in functions for x in function.instructions):
        return range(most)
    # A step with no factor of the grid's extents meets every row and column alike.
    step = next(n for n in itertools.count(-(-blocks // most)) if math.gcd(n, blocks) == 1)
    return range(min(step // 2, blocks - 1), blocks, step)


def _may_poll(instruction: Instruction) -> bool:
    if not is_access(instruction) or space_of(instruction) not in ("global", "generic"):
        return False
    is_ordered = not {"volatile", "relaxed", "acquire"}.isdisjoint(instruction.modifiers)
    return instruction.opcode == "atom" or (instruction.opcode == "ld" and is_ordered)

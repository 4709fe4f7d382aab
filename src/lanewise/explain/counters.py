"""Counts what a launch does, by running its PTX on the CPU."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lanewise.errors import Location
from lanewise.explain.copies import copied, padded
from lanewise.explain.probes import LANES, RANGE_WORDS, Probes, Reading
from lanewise.explain.profile import Profile, Sample
from lanewise.explain.requests import Addresses, Requests
from lanewise.frontend.ptx import Program, parse
from lanewise.frontend.ptx.accesses import WINDOW_BYTES, WINDOWS
from lanewise.frontend.ptx.syntax import TYPES, VECTORS, Function, Instruction
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Kernel
from lanewise.passes import tidy
from lanewise.passes.launch_facts import apply_facts
from lanewise.runtime.geometry import read_geometry
from lanewise.runtime.gpu_weights import cost_of, is_access, is_atomic, is_integer, space_of
from lanewise.runtime.module_kernels import ModuleKernel
from lanewise.runtime.modules import Module
from lanewise.runtime.options import options
from lanewise.runtime.variants import Specialization

_PTX = "<PTX>"
_MOST_WORK = 10**8
"""Of a sample of blocks. It takes the CPU about a second."""


@dataclass(frozen=True)
class Counters:
    profile: Profile
    """Of the whole launch: a sample of its blocks is scaled up."""
    blocks: int
    counted_blocks: int
    results: list[Any]
    """The parameters as those blocks left them."""

    @property
    def work(self) -> float:
        return self.profile.work


def count(
    ptx: str,
    entry: str,
    configuration: tuple[Any, ...],
    parameters: Sequence[Any],
    *,
    variables: Iterable[tuple[str, Array]] = (),
    source_name: Callable[[str], str | None] = str,
    max_blocks: int | None = None,
    addresses: bool = False,
) -> Counters:
    """Launches `entry[configuration](*parameters)`, on copies of the arrays. Nothing prints.

    `variables` are the bytes of the module's own. `source_name` says what to call a file that the
    PTX's lines are in, or None if it is a library's. `max_blocks` asks for a sample.
    `addresses` keeps a sample of each access's requests.
    """
    module = parse(ptx, _PTX, source_name)
    kernel, grid = module.kernels[entry], read_geometry(configuration).grid
    functions = Program(module).reached(kernel)
    locations, blocks = _locations(functions), math.prod(grid)
    may_wait = any(_may_poll(x) for function in functions for x in function.instructions)
    probes = Probes(kernel, addresses)
    for function in functions:
        probes.instrument(function)
    probes.choose_blocks(kernel)
    module.variables.append(probes.records)
    loaded, copies = Module(_PTX, Program(module)), copied(parameters)
    for name, data in variables:
        if any(variable.name == name for variable in module.variables):
            loaded.variable(name, np.uint8)[:] = data
    probed = loaded[entry]
    probed.optimized = partial(_as_written, probed)  # type: ignore[method-assign]
    words = loaded.variable(probes.records.name, np.int64)

    def run(chosen: range) -> int:
        words[:RANGE_WORDS] = chosen.start, chosen.stop, chosen.step
        with options(device="cpu", warp_size=LANES, check=False, threads=1), redirect_stdout(None):
            probed[configuration](*map(padded, copies))
        return len(chosen)

    def profile(scale: float) -> Profile:
        readings = ((probe, probe.read(words)) for probe in probes.placed)
        found = ((x, reading) for probe, reading in readings for x in probe.instructions)
        return Profile([_counted(x, locations[x], y, scale) for x, y in found if y.runs])

    if max_blocks is None:
        counted = run(range(blocks))
    else:
        # The first block of the sample shows how many more there is time for.
        first = _sample(blocks, max_blocks, may_wait).start
        counted = run(range(first, first + 1))
        affordable = min(max_blocks, 1 + int(_MOST_WORK // (profile(1).work + 1)))
        rest = _sample(blocks, affordable, may_wait)
        counted += run(range(first + rest.step, rest.stop, rest.step)[: affordable - 1])
    return Counters(profile(blocks / counted), blocks, counted, copies)


def _counted(instruction: Instruction, where: Location, reading: Reading, scale: float) -> Sample:
    runs, lanes, repeats, addresses = reading
    cost, turns = cost_of(instruction), runs
    if is_atomic(instruction):
        # Lanes take turns, but the assembler combines a warp's integer atomics on one address.
        turns = lanes - (repeats if is_integer(instruction) else 0)
    requests = _requests(instruction, addresses) if addresses.size else None
    work = cost.weight * turns * scale
    return Sample(where, cost, runs * scale, lanes / runs / LANES, work, requests)


def _requests(access: Instruction, addresses: Addresses) -> Requests | None:
    space = space_of(access)
    if space == "generic":
        window = addresses.max() // WINDOW_BYTES * WINDOW_BYTES
        space = next((name for name, start in WINDOWS.items() if start == window), "global")
    requests = Requests(space, width_of(access), addresses, is_atomic(access))
    return None if space == "local" else requests


def width_of(access: Instruction) -> int:
    size = next((TYPES[x].size for x in access.modifiers if x in TYPES), 16)
    return size * next((VECTORS[x] for x in access.modifiers if x in VECTORS), 1)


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
            is_foreign = instruction.in_library or instruction.location.file == _PTX
            found[instruction] = caller if caller and is_foreign else instruction.location
            call_sites.setdefault(instruction.callee, found[instruction])
    return found


def _sample(blocks: int, most: int, may_wait: bool) -> range:
    if blocks <= most or may_wait:
        # A block may wait for any earlier one.
        return range(min(blocks, most))
    # A step with no factor of the grid's extents meets every row and column alike.
    step = next(n for n in itertools.count(-(-blocks // most)) if math.gcd(n, blocks) == 1)
    return range(min(step // 2, blocks - 1), blocks, step)


def _may_poll(instruction: Instruction) -> bool:
    if not is_access(instruction) or space_of(instruction) not in ("global", "generic"):
        return False
    is_ordered = not {"volatile", "relaxed", "acquire"}.isdisjoint(instruction.modifiers)
    return instruction.opcode == "atom" or (instruction.opcode == "ld" and is_ordered)

"""Compiles each form of a tile kernel with Triton's back end, and chooses one by its resources."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from lanewise.backend import amd, nvidia
from lanewise.backend.resources import Resources
from lanewise.backend.triton import to_ttir
from lanewise.errors import CompileError, Remark
from lanewise.frontend.triton import translate
from lanewise.ir.text import to_text
from lanewise.passes.tiles import Change, forms
from lanewise.passes.tiles.facts import assume
from lanewise.runtime.triton import internals
from lanewise.runtime.triton.internals import Source

REGISTERS_FOR_SUMS = 128
"""Of a thread's 255. The rest go to factors and addresses."""
_TOLERABLE_STACK_BYTES = 512
_SAME_LENGTH = 1.03
_INSTRUCTION = re.compile(r"^\s+[a-z@]", re.MULTILINE)
_LOOP = re.compile(
    r"^( +)\S.*scf\.(?:for|while) .*\n((?:\1(?: |\} do).*\n|\1\^.*\n)*)", re.MULTILINE
)


class Form(NamedTuple):
    ttir: str | None
    """None is the function as Triton alone would compile it."""
    ir: str
    remarks: frozenset[Remark] = frozenset()
    change: Change = Change.NONE


def forms_of(source: Source, ttir: str, facts: Collection[int]) -> list[Form]:
    """Triton's own comes first, and the most worked last."""
    threads, found = source.options.num_warps * source.function.target.warp_size, []
    try:
        kernel, parameters, function, module = translate(ttir, internals.LIBRARY)
        assume(kernel, facts)
        for change in forms(kernel, REGISTERS_FOR_SUMS * threads):
            text = to_ttir(kernel, parameters, function, module)
            found.append(Form(text, to_text(kernel), frozenset(kernel.remarks), change))
    except CompileError as error:
        message = f"{error.problem}, so the kernel goes to Triton untouched"
        remark = Remark(*(error.location or source.function.location), "vendor", message, False)
        return [Form(None, ttir, frozenset([remark]))]
    return [Form(None, ttir), *found]


class Cost(NamedTuple):
    """From the worst fault to the mildest."""

    cannot_launch: bool
    spills_heavily: bool
    stalls: int
    stack_bytes: int
    idle_share: float
    shared_bytes: int


@dataclass(eq=False)
class Built:
    """A form, compiled."""

    source: Source
    form: Form
    kernel: Any
    shared_limit: int

    @property
    def target(self) -> str:
        return internals.name_of(self.source.function.target)

    @property
    def is_nvidia(self) -> bool:
        return self.target.startswith("sm_")

    @property
    def binary(self) -> bytes:
        return bytes(self.kernel.kernel)

    @property
    def entry(self) -> str:
        return str(self.kernel.name)

    def assembly(self) -> str:
        return str(self.kernel.asm["ptx" if self.is_nvidia else "amdgcn"])

    @cached_property
    def usage(self) -> Resources:
        """The resources, but for NVIDIA's spills, which take the assembler a second run."""
        shared, warps = self.kernel.metadata.shared, self.kernel.metadata.num_warps
        if not self.is_nvidia:
            return replace(amd.resources_of(self.assembly(), self.target), shared_bytes=shared)
        report = internals.cubin_usage(self.binary)
        registers, stack = (_figure(rf"{name}:(\d+)", report) for name in ("REG", "STACK"))
        chip = nvidia.ARCHITECTURES.get(self.target)
        occupancy = chip.occupancy(warps, registers, shared) if chip else None
        return Resources(registers, stack, None if stack else 0, shared, occupancy)

    @cached_property
    def resources(self) -> Resources:
        if self.usage.spill_bytes is not None:
            return self.usage
        log = self.source.assembler_log(self.kernel)
        return replace(self.usage, spill_bytes=_figure(r"(\d+) bytes spill stores", log))

    @property
    def stalls(self) -> int:
        """The most tiles that a loop of products waits for in the pass that needs them."""
        if not self.is_nvidia:
            return 0
        ttir, ttgir = (self.kernel.asm.get(stage, "") for stage in ("ttir", "ttgir"))
        loops = (x[2] for x in _LOOP.finditer(ttgir) if re.search("dot |_mma ", x[2]))
        waits = sorted((len(re.findall(r"tt\.load .*<\d+x\d+x!", x)) for x in loops), reverse=True)
        # The loops that ask not to be pipelined are excused. Not every version keeps their mark.
        return max(waits[ttir.count("tt.num_stages = 1 ") :], default=0)

    @cached_property
    def cost(self) -> Cost:
        stack, shared = self.usage.stack_bytes, self.usage.shared_bytes
        faults = shared > self.shared_limit, stack > _TOLERABLE_STACK_BYTES, self.stalls
        return Cost(*faults, stack, 1 - (self.usage.occupancy or 0), shared)

    @property
    def length(self) -> int:
        return len(_INSTRUCTION.findall(self.assembly()))


def _figure(pattern: str, report: str) -> int:
    return max(map(int, re.findall(pattern, report)), default=0)


def build(source: Source, candidates: Sequence[Form], shared_limit: int) -> list[Built]:
    usual = [form for form in candidates if form.change is not Change.LAST_RESORT]
    built = _compiled(source, usual, shared_limit)
    worked = [x.cost for x in built[1:] or built]
    if min(worked).stack_bytes or min(worked).cannot_launch:
        with suppress(CompileError):
            built += _compiled(source, [x for x in candidates if x not in usual], shared_limit)
    return built


def _compiled(source: Source, candidates: Sequence[Form], shared_limit: int) -> list[Built]:
    """A form that Triton fails on is left out, as long as there is another."""
    with ThreadPoolExecutor() as pool:
        jobs = {form: pool.submit(source.compile, form.ttir) for form in candidates}
    failures = [error for job in jobs.values() if (error := job.exception())]
    done = {form: job.result() for form, job in jobs.items() if not job.exception()}
    built = [Built(source, form, kernel, shared_limit) for form, kernel in done.items()]
    if failures and not built:
        function, cause = source.function, failures[0]
        problem = f"Triton cannot compile this for {internals.name_of(function.target)}: {cause}"
        raise CompileError(problem, location=function.location) from cause
    return built


def choose(built: Sequence[Built]) -> Built:
    """Ties go to the most worked form. One with the same loops as Triton's must be no longer."""
    own, longest = built[0], built[0].length * _SAME_LENGTH
    eligible = [x for x in built if x.form.change is not Change.NONE or x.length <= longest]
    best = min(reversed(eligible), key=lambda x: x.cost)
    if best.form.ttir is None and not best.form.remarks:
        message = "no form of ours compiles as well as Triton's own, so that one is used"
        remark = Remark(*own.source.function.location, "vendor", message, False)
        best.form = best.form._replace(remarks=frozenset([remark]))
    return best

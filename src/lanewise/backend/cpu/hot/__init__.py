"""Compiles a kernel again, for the blocks that launches like those already seen mostly have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.analysis.known import Known
from lanewise.backend.cpu import CpuCode, copy_of
from lanewise.backend.cpu.code import MachineCode, generate
from lanewise.backend.cpu.hot.assumptions import ALL_GUESSES
from lanewise.backend.cpu.hot.forms import Forms
from lanewise.backend.cpu.hot.samples import Launch, Samples
from lanewise.backend.cpu.hot.speculation import share_passing, speculate, state_assumptions
from lanewise.backend.cpu.hot.width import choose_width, set_width
from lanewise.backend.llvm.host import Effort
from lanewise.ir.nodes import Kernel
from lanewise.passes import tidy
from lanewise.passes.closed_forms import close_counters


@dataclass(frozen=True)
class HotCode:
    machine_code: MachineCode
    kernel: Kernel
    """As it was lowered."""

    def suits(self, launch: Launch) -> bool:
        return share_passing(self.kernel, Samples([launch])) >= ALL_GUESSES / 2


def compile_hot(code: CpuCode, launches: Sequence[Launch]) -> HotCode:
    kernel, processor = copy_of(code.source), code.general.processor
    if not code.resumable:
        if close_counters(kernel, Known(kernel)):
            tidy(kernel)
        forms = Forms(kernel, Samples(launches))
        speculate(forms)
        state_assumptions(forms)
        tidy(kernel)
        set_width(kernel, choose_width(kernel, processor, Samples(launches[-1:])))
    effort = Effort.FULL if kernel.warp_size > 1 else Effort.PACKING
    return HotCode(generate(kernel, processor, effort, code.sites), kernel)

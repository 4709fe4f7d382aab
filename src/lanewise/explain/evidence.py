"""All that is known of a kernel, for the remarks to be drawn from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lanewise.analysis.known import Known
from lanewise.errors import Location
from lanewise.explain.estimate import Estimate
from lanewise.explain.profile import Profile
from lanewise.explain.reports import Figures, Note
from lanewise.explain.subjects import Code, Subject
from lanewise.frontend.ptx import parse
from lanewise.frontend.ptx.syntax import Instruction
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value


def cost(location: Location, kind: str, message: str, share: float) -> Note:
    return Note(*location, kind, message, False, share)


def fix(location: Location, kind: str, message: str, share: float) -> Note:
    return Note(*location, kind, message, True, share)


class State(Known):
    """The kernel before or after the optimizer."""

    def __init__(self, kernel: Kernel, subject: Subject) -> None:
        super().__init__(kernel)
        self.estimate = Estimate(kernel, subject.geometry.grid, subject.parameters)

    def having(self, *opcodes: ops.Opcode) -> list[Op]:
        return [op for opcode in opcodes for op in self.by_opcode.get(opcode, ())]

    @cached_property
    def looped(self) -> set[Op]:
        return {op for loop in self.having(ops.LOOP) for op in loop.regions[0].walk()}

    @cached_property
    def _inputs(self) -> dict[Value, list[Value]]:
        inputs = defaultdict(list)
        for op in self.kernel.body.walk():
            if op.opcode.pure:
                inputs[op.result] = op.operands
            for target, value in op.flows():
                inputs[target].append(value)
        return inputs

    def feeding(self, values: Iterable[Value]) -> list[Op]:
        """The ops that these are computed from, as far back as the reads of memory."""
        found = list(dict.fromkeys(values))
        seen = set(found)
        for value in found:
            found += [x for x in dict.fromkeys(self._inputs.get(value, ())) if x not in seen]
            seen.update(self._inputs.get(value, ()))
        return [value.op for value in found if value.op and not value.op.regions]

    def steering(self, construct: Op) -> list[Op]:
        """The ops that decide which arm runs, or how many passes."""
        breaks = construct.regions[0].breaks
        return self.feeding(op.operands[0] for op in (construct, *breaks))


@dataclass
class Evidence:
    subject: Subject
    ours: Figures
    vendor: Figures | None
    vendor_code: Code | None

    def instructions(self, code: Code) -> list[Instruction]:
        return parse(code.asm, "<PTX>", self.subject.source_name).kernels[code.entry].instructions

    @cached_property
    def before(self) -> State:
        return State(self.subject.stages[0].kernel, self.subject)

    @cached_property
    def after(self) -> State:
        return State(self.subject.stages[-1].kernel, self.subject)

    @cached_property
    def has_lanes(self) -> bool:
        """A tile kernel's IR does not say which lane does what."""
        kernels = [stage.kernel for stage in self.subject.stages[:1]]
        values = (x for kernel in kernels for op in kernel.body.walk() for x in op.results)
        return bool(kernels) and not any(value.type.shape for value in values)

    @cached_property
    def profile(self) -> Profile:
        return self.ours.counted or (self.after.estimate.profile if self.has_lanes else Profile([]))

    def share_before(self, location: Location) -> float:
        """How much of the work a line had, with any loop or branch that it starts."""
        lines = {location}
        for stage in self.subject.stages[:1]:
            heads = (
                op for op in stage.kernel.body.walk() if op.location == location and op.regions
            )
            lines.update(inner.location for op in heads for inner in op.walk())
        # Numba charges a helper's work to the line that calls it.
        if self.vendor and self.vendor.counted and (share := self.vendor.counted.share_at(*lines)):
            return share
        return self.before.estimate.profile.share_at(*lines) if self.has_lanes else 0

"""What the passes share: the table of sites, the checker's parameters, and the ways to add code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np

from lanewise.check.sites import SITE_BITS, Event, Problem, Site
from lanewise.errors import NOWHERE, CompileError
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.expression import Expr, Operand
from lanewise.ir.nodes import FALSE, TRUE, Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Opcode, Vouched
from lanewise.ir.signature import Argument, ScalarArgument
from lanewise.ir.types import GLOBAL, I32, I64, Type
from lanewise.passes.editing import regions
from lanewise.passes.launch_facts import leaves


class Extra(IntEnum):
    """The checker's arrays, each with one axis."""

    LOG = 0
    SPANS = 1
    TAINTS = 2


class Probes:
    def __init__(self, kernel: Kernel, types: Sequence[Argument]) -> None:
        self.kernel = kernel
        self.own = list(kernel.body.walk())
        """The ops that were there before any probe."""
        self.regions = list(regions(kernel.body))
        self.sites = [Site(Event.ORIGIN, NOWHERE, "")]
        self._numbers: dict[Site, int] = {}
        self.builder = Builder()
        self._prologue = self.builder.region
        self._before: dict[Op, Region] = {}
        self._after: dict[Op, Region] = {}
        first, _ = leaves([*types, ScalarArgument(np.dtype(int))])[-1]
        attributes = (ops.Parameter(first + 3 * n, f"<{n.name}>", exclusive=True) for n in Extra)
        self.extras = [self.op(ops.PARAM, type=GLOBAL, attribute=x) for x in attributes]

    # Where code goes. It is put in place at the end, so each pass sees the kernel as it was.

    @contextmanager
    def before(self, op: Op) -> Iterator[None]:
        self.builder.location = op.location
        with self.builder.inside(self._before.setdefault(op, Region())):
            yield

    @contextmanager
    def after(self, op: Op) -> Iterator[None]:
        self.builder.location = op.location
        with self.builder.inside(self._after.setdefault(op, Region())):
            yield

    @contextmanager
    def at_start(self) -> Iterator[None]:
        with self.builder.inside(self._prologue):
            yield

    def finish(self) -> None:
        nothing = Region()
        for region in self.regions:
            region.ops = [
                each
                for op in region.ops
                for each in (
                    *self._before.get(op, nothing).ops,
                    op,
                    *self._after.get(op, nothing).ops,
                )
            ]
        self.kernel.body.ops[:0] = self._prologue.ops

    # Code

    def of(self, value: Value) -> Expr:
        return Expr(self.builder, value)

    def number(self, number: int, type: Type = I64) -> Expr:
        return self.of(constant(type, number))

    def op(
        self, opcode: Opcode, *operands: Expr, type: Type | None = None, attribute: Any = None
    ) -> Expr:
        values = (operand.value for operand in operands)
        return self.of(self.builder.value(opcode, *values, type=type, attribute=attribute))

    def offset(self, pointer: Expr, by: Operand) -> Expr:
        return self.op(ops.OFFSET, pointer, pointer.like(by, I64))

    def thread(self) -> Expr:
        first = self.op(ops.WARP_ID) * self.kernel.warp_size
        return (first + self.op(ops.LANE_ID)).convert(ops.SEXT, I64)

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        if condition.value is TRUE:
            yield
        else:
            with self.builder.when(condition.value):
                yield

    def site(self, event: Event, action: str, kind: str = "", span: range = range(0)) -> int:
        """At the current line. Equal accesses share a site, so that a bug is found once."""
        site = Site(event, self.builder.location, action, kind, span)
        if site not in self._numbers or event in (Event.BARRIER, Event.ABSENCE):
            if len(self.sites) >> SITE_BITS:
                problem = f"the kernel has over {1 << SITE_BITS} places to check"
                raise CompileError(problem, "Split it, or run it without `check`.", site.location)
            self._numbers[site] = len(self.sites)
            self.sites.append(site)
        return self._numbers[site]

    def trace(self, site: int, first: Operand = 0, second: Operand = 0) -> None:
        """Takes the low 32 bits of each number."""
        log = self.extras[Extra.LOG]
        numbers = [
            log.like(number, I32).resized(I32, signed=False).value for number in (first, second)
        ]
        self.builder.effect(ops.TRACE, log.value, *numbers, attribute=site)

    def fault_if(self, condition: Expr, problem: Problem, action: str, other: Operand = 0) -> None:
        if condition.value is not FALSE:
            with self.when(condition):
                self.trace(self.site(Event.FAULT, action), problem, other)


def vouched(op: Op) -> Vouched:
    return op.attribute if isinstance(op.attribute, Vouched) else Vouched()

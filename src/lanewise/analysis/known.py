"""The analyses of one state of a kernel, each made when a pass first asks for it."""

from __future__ import annotations

from collections import defaultdict
from functools import cache, cached_property

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.linear import ZERO, Linear, Sums
from lanewise.analysis.polynomials import Line, Polynomials
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value


class Known:
    """It stays true of each value that an edit leaves in place, and knows nothing of new ones."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.sums = Sums()
        self.inside = cache(Op.defined)

    @cached_property
    def by_opcode(self) -> dict[ops.Opcode, list[Op]]:
        found: dict[ops.Opcode, list[Op]] = defaultdict(list)
        for op in self.kernel.body.walk():
            found[op.opcode].append(op)
        return found

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.kernel)

    @cached_property
    def polynomials(self) -> Polynomials:
        return Polynomials(self.ranges)

    @cached_property
    def uniformity(self) -> Uniformity:
        return Uniformity(self.kernel, self.ranges)

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(self.kernel)

    def address(self, pointer: Value) -> tuple[Value, Linear]:
        """A pointer that is no `offset`, and how many bytes this one is past it."""
        total = ZERO
        while parts := pointer.made_by(ops.OFFSET):
            pointer, total = parts[0], total.plus(self.sums[parts[1]])
        return pointer, total

    def line(self, value: Value, loop: Op) -> Line | None:
        return self.polynomials.line(value, loop.regions[0].arguments[0], self.inside(loop))

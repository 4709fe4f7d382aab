"""The analyses of one state of a kernel, each made when a pass first asks for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.linear import ZERO, Linear, Sums
from lanewise.analysis.lines import Form, Line, Polynomials, along
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.ops import Trait


class Known:
    """It stays true of each value that an edit leaves in place, and knows nothing of new ones."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.sums = Sums()
        self.inside = cache(Op.defined)

    @cached_property
    def by_opcode(self) -> dict[ops.Opcode, list[Op]]:
        found: dict[ops.Opcode, list[Op]] = defaultdict(list)
        for op in self.kernel.whole_body.walk():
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

    def may_regroup(self, op: Op, steering: Iterable[Value]) -> bool:
        """Whether these values may decide which copy or pass of the op each lane runs."""
        if not op.has(Trait.CONVERGENT):
            return True
        spreads = [self.uniformity[value] for value in steering]
        if op.has(Trait.WAITS_FOR_BLOCK):
            return all(spread.same_in_block for spread in spreads)
        return all(spread.uniform for spread in spreads)

    def most_passes(self, loop: Op) -> int:
        count = loop.operands[0].number
        return self.ranges[loop.regions[0].arguments[0]].high + 1 if count is None else int(count)

    def address(self, pointer: Value) -> tuple[Value, Linear]:
        """A pointer that is no `offset`, and how many bytes this one is past it."""
        total = ZERO
        while parts := pointer.made_by(ops.OFFSET):
            pointer, total = parts[0], total.plus(self.sums[parts[1]])
        return pointer, total

    def exact_line(self, value: Value, loop: Op) -> Line | None:
        """One that the value follows without wrapping."""
        return along(self.polynomials.exact(value), loop.regions[0].arguments[0], self.inside(loop))

    def are_apart(self, a: Value, a_size: int, b: Value, b_size: int) -> bool:
        """Whether two accesses are a constant distance apart, and share no byte."""
        (a_root, a_offset), (b_root, b_offset) = self.address(a), self.address(b)
        gap = b_offset.minus(a_offset)
        return a_root is b_root and not gap.terms and not -b_size < gap.constant < a_size

    def line_of_sum(self, form: Linear, loop: Op) -> Line | None:
        total: Form = Polynomial.of(form.constant)
        for value, factor in form.terms.items():
            total += self.polynomials[value] * factor
        return along(total, loop.regions[0].arguments[0], self.inside(loop))

    def line(self, value: Value, loop: Op) -> Line | None:
        return self.polynomials.line(value, loop.regions[0].arguments[0], self.inside(loop))

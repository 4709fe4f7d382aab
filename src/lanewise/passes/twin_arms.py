"""Merges the arms of a divergent branch that do the same things to different operands.

A warp runs both arms of such a branch. Merged, it runs one, and each lane picks its operands.

Legal: each lane makes the same accesses in the same order as in its own arm. No warp operation or
barrier is merged, so it does not matter which lanes now run together.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import LOCAL
from lanewise.passes.editing import conjuncts, rewrite

_ACCESS_COST = 4
_LOOP_FACTOR = 8
_MAX_STEPS = 20_000


class _Unlike(Exception):
    pass


class _Match(NamedTuple):
    op: Op
    pairs: Sequence[Sequence[Value]]
    """Its operands in the two arms."""


def merge_twin_arms(kernel: Kernel, known: Known) -> bool:
    branches = [op for op in known.by_opcode[ops.IF] if _look_alike(*op.regions)]
    merged: dict[Op, tuple[list[Op], list[Value]]] = {}
    within: set[Op] = set()
    for branch in branches:
        if branch in within or branch.has(Trait.CONVERGENT | Trait.OBSERVABLE):
            continue
        if known.uniformity[branch.operands[0]].uniform or _cuts_the_grid(branch, known):
            continue
        # A place that each lane picks would keep a local array out of registers.
        if any(x.type is LOCAL for op in branch.walk() for x in op.operands):
            continue
        merger = _Merger(branch)
        with suppress(_Unlike):
            results = merger.regions(*branch.regions)
            if merger.saved > 0:
                merged[branch] = merger.builder.region.ops, results
                within.update(branch.walk())

    def edit(builder: Builder, branch: Op) -> bool:
        if branch in merged:
            builder.region.ops += merged[branch][0]
            builder.define(branch.results, merged[branch][1])
            message = "both arms do the same to different operands, so all lanes now run one copy"
            kernel.remark(branch.location, "twins", message)
        return branch in merged

    return bool(merged) and rewrite(kernel.body, ops.IF, edit)


def _cuts_the_grid(branch: Op, known: Known) -> bool:
    """Whether it compares a thread's place in the grid with a limit, and so splits few warps."""

    def is_cut(test: Value) -> bool:
        sides = test.made_by(ops.LT) or test.made_by(ops.ULT)
        variables = (x for side in sides for x in known.polynomials[side].variables)
        return any(x.op and x.op.opcode is ops.BLOCK_IDX for x in variables)

    ways = (conjuncts(branch.operands[0], truth) for truth in (True, False))
    return any(all(is_cut(test) for test, _ in tests) for tests in ways)


def _steps(region: Region) -> list[Op]:
    return [op for op in region.ops if not op.opcode.pure]


def _look_alike(a: Region, b: Region) -> bool:
    opcodes = [[op.opcode for op in _steps(region)] for region in (a, b)]
    return opcodes[0] == opcodes[1] and (len(opcodes[0]) > 1 or min(len(a.ops), len(b.ops)) > 2)


class _Merger:
    def __init__(self, branch: Op) -> None:
        self.condition, self.inside = branch.operands[0], branch.defined()
        self.builder = Builder(location=branch.location)
        self.partners: dict[Value, Value] = {}
        """For each value of the first arm that is not pure, its twin in the second."""
        self.renamed: dict[Value, Value] = {}
        self.merged: dict[tuple[Value, Value], Value] = {}
        self.costs: dict[tuple[Value, Value], int] = {}
        self.saved = 0

    def regions(self, a: Region, b: Region) -> list[Value]:
        steps, outer = (_steps(a), _steps(b)), (self.merged.copy(), self.renamed.copy())
        if len(steps[0]) != len(steps[1]):
            raise _Unlike
        for x, y in zip(*steps, strict=True):
            if _kind(x) != _kind(y) or _loses_its_count(x, y):
                raise _Unlike
            operands = [self.value(*pair) for pair in zip(x.operands, y.operands, strict=True)]
            if x.opcode is not ops.YIELD:
                self.step(x, y, operands)
        self.merged, self.renamed = outer
        return operands

    def step(self, x: Op, y: Op, operands: list[Value]) -> None:
        regions = []
        for a, b in zip(x.regions, y.regions, strict=True):
            before, self.saved = self.saved, 0
            with self.builder.inside(Region(value.type for value in a.arguments)) as region:
                self.pair(a.arguments, b.arguments, region.arguments)
                self.builder.effect(ops.YIELD, *self.regions(a, b))
            self.saved = before + self.saved * (_LOOP_FACTOR if x.opcode is ops.LOOP else 1)
            regions.append(region)
        self.builder.location = x.location
        made = self.builder.append(
            x.opcode, operands, [r.type for r in x.results], x.attribute, regions
        )
        self.pair(x.results, y.results, made.results)
        self.saved += _ACCESS_COST

    def pair(self, ours: list[Value], theirs: list[Value], made: list[Value]) -> None:
        for a, b, value in zip(ours, theirs, made, strict=True):
            self.partners[a] = b
            self.renamed[a] = self.renamed[b] = self.merged[a, b] = value

    def value(self, a: Value, b: Value) -> Value:
        """What is `a` in the lanes of the first arm, and `b` in the others."""
        if (a, b) not in self.merged:
            self.merged[a, b] = a if a is b else self.combined(a, b)
        return self.merged[a, b]

    def combined(self, a: Value, b: Value) -> Value:
        if match := self.best_match(a, b):
            op, operands = match.op, [self.value(*pair) for pair in match.pairs]
            self.saved += 1
            return self.builder.value(op.opcode, *operands, type=a.type, attribute=op.attribute)
        self.saved -= a in self.inside or b in self.inside
        sides = [self.builder.recompute(x, self.inside, self.renamed) for x in (a, b)]
        return self.builder.value(ops.SELECT, self.condition, *sides)

    def best_match(self, a: Value, b: Value) -> _Match | None:
        return min(self.matches(a, b), key=self.cost_of_match, default=None)

    def matches(self, a: Value, b: Value) -> Iterator[_Match]:
        """The ways to compute both with one pure op."""
        x, y = (v.op if v in self.inside and v.op and v.op.opcode.pure else None for v in (a, b))
        if x and y and _kind(x) == _kind(y):
            yield _Match(x, list(zip(x.operands, y.operands, strict=True)))
            if x.opcode.commutes or x.opcode is ops.FMA:
                swapped = [y.operands[1], y.operands[0], *y.operands[2:]]
                yield _Match(x, list(zip(x.operands, swapped, strict=True)))
        # One arm may add a constant where the other adds nothing.
        for op, other, order in (x, b, 1), (y, a, -1):
            if op and op.opcode in (ops.ADD, ops.OFFSET) and op.operands[1].number is not None:
                base, shift = op.operands
                pairs = [(base, other), (shift, constant(shift.type, 0))]
                yield _Match(op, [pair[::order] for pair in pairs])

    def cost_of_match(self, match: _Match) -> int:
        return sum(self.cost(*pair) for pair in match.pairs)

    def cost(self, a: Value, b: Value) -> int:
        if a is b or self.partners.get(a) is b:
            return 0
        if (a, b) not in self.costs:
            if len(self.costs) > _MAX_STEPS:
                raise _Unlike
            match = self.best_match(a, b)
            picking = 1 + 2 * (a in self.inside or b in self.inside)
            self.costs[a, b] = self.cost_of_match(match) if match else picking
        return self.costs[a, b]


def _loses_its_count(a: Op, b: Op) -> bool:
    """A loop with a constant count would unroll, which may be why it has an arm of its own."""
    return a.opcode is ops.LOOP and (a.operands[0].number is None) != (b.operands[0].number is None)


def _kind(op: Op) -> object:
    return op.opcode, op.attribute, [value.type for value in (*op.operands, *op.results)]

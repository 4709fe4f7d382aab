"""Nests the blocks of a function. Triton jumps only for an early `return`, so never backward."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from lanewise.frontend.triton.syntax import Block
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, TRUE, Region, Value, undefined

_END = "end"

Emit = Callable[[Block, list[Value]], list[Value]]
"""Emits a block with these arguments, and gives the operands of its last op."""


class _Jump(NamedTuple):
    """The jumps to one block that the code so far may have taken."""

    taken: Value
    arguments: list[Value]
    edges: int


_Jumps = dict[str, _Jump]


def nest(builder: Builder, blocks: list[Block], arguments: list[Value], emit: Emit) -> list[Value]:
    """Emits the blocks as nested `if`s, and gives what they return."""
    return _Nester(builder, blocks, emit).follow(blocks[0].label, arguments)[_END].arguments


class _Nester:
    def __init__(self, builder: Builder, blocks: list[Block], emit: Emit) -> None:
        self.builder, self.emit = builder, emit
        self.blocks = {block.label: block for block in blocks}
        self.edges = Counter(x for block in blocks for x in block.operations[-1].successors)

    def follow(self, label: str, arguments: list[Value]) -> _Jumps:
        """Emits the block and all that it dominates. Gives the jumps that lead further."""
        last, operands = self.blocks[label].operations[-1], self.emit(self.blocks[label], arguments)
        if len(last.successors) < 2:
            return self.jump(last.successors[0] if last.successors else _END, operands)
        then, otherwise = last.successors
        split = 1 + len(self.blocks[then].arguments)
        jumps = self.choose(
            operands[0],
            lambda: self.jump(then, operands[1:split]),
            lambda: self.jump(otherwise, operands[split:]),
        )
        while join := next((x for x in jumps if jumps[x].edges == self.edges[x]), None):
            jumps = self.join(join, jumps.pop(join), jumps)
        return jumps

    def jump(self, label: str, arguments: list[Value]) -> _Jumps:
        if self.edges[label] == 1:
            return self.follow(label, arguments)
        return {label: _Jump(TRUE, arguments, 1)}

    def join(self, label: str, jump: _Jump, others: _Jumps) -> _Jumps:
        if not others:
            return self.follow(label, jump.arguments)
        return self.choose(jump.taken, lambda: self.follow(label, jump.arguments), lambda: others)

    def choose(self, condition: Value, *emitters: Callable[[], _Jumps]) -> _Jumps:
        arms, outcomes = (Region(), Region()), []
        for arm, emit in zip(arms, emitters, strict=True):
            with self.builder.inside(arm):
                outcomes.append(emit())
        either = outcomes[0] | outcomes[1]
        for arm, jumps in zip(arms, outcomes, strict=True):
            given = []
            for label, model in either.items():
                absent = _Jump(FALSE, [undefined(x.type) for x in model.arguments], 0)
                taken, arguments, _ = jumps.get(label, absent)
                given += [taken, *arguments]
            with self.builder.inside(arm):
                self.builder.effect(ops.YIELD, *given)
        results = iter(self.builder.branch(condition, *arms))
        return {
            label: _Jump(
                next(results),
                [next(results) for _ in model.arguments],
                sum(jumps[label].edges for jumps in outcomes if label in jumps),
            )
            for label, model in either.items()
        }

"""Carried values that grow by the same amount in each pass."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.linear import Linear, Sums
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import BOOL


class Induction(NamedTuple):
    slot: int
    """Its place among the carried values."""
    value: Value
    initial: Value
    step: Linear


def inductions(loop: Op, sums: Sums) -> Iterator[Induction]:
    body, inside = loop.regions[0], loop.defined()
    for slot, value in enumerate(body.arguments[1:]):
        if value.type.kind == "int" and value.type is not BOOL:
            step = sums[body.yielded[slot]].minus(sums[value])
            if inside.isdisjoint(step.terms):
                yield Induction(slot, value, loop.operands[slot + 1], step)

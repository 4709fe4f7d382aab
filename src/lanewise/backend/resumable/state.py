"""What each lane remembers between steps, in local memory."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.ops import Allocation
from lanewise.ir.types import BOOL, I32, LOCAL, Type


class Status(IntEnum):
    FREE = 0
    AT_BARRIER = 1
    DONE = 2
    FIRST_MEETING = 3
    """A lane that waits at a warp operation has this plus the number of the operation's kind."""


@dataclass(frozen=True)
class Slot:
    type: Type
    allocation: Allocation

    def _address(self, builder: Builder) -> Value:
        return builder.value(ops.ALLOC, type=LOCAL, attribute=self.allocation)

    def get(self, builder: Builder) -> Value:
        if self.type is not BOOL:
            return builder.value(ops.LOAD, self._address(builder), type=self.type)
        stored = builder.value(ops.LOAD, self._address(builder), type=I32)
        return builder.value(ops.EQ, stored, constant(I32, 1))

    def set(self, builder: Builder, value: Value | int) -> None:
        value = value if isinstance(value, Value) else constant(self.type, value)
        stored = builder.value(ops.ZEXT, value, type=I32) if self.type is BOOL else value
        builder.effect(ops.STORE, self._address(builder), stored)

    def equals(self, builder: Builder, number: int) -> Value:
        return builder.value(ops.EQ, self.get(builder), constant(self.type, number))


class Meeting(NamedTuple):
    """Where lanes leave the operands of one kind of warp operation, and find its results."""

    status: int
    example: Op
    operands: list[Slot]
    results: list[Slot]


class State:
    def __init__(self) -> None:
        self._numbers = count()
        self.status, self.step = self.slot(I32), self.slot(I32)
        self.polling, self.progress = self.slot(BOOL), self.slot(BOOL)
        self.at_activemask = self.slot(BOOL)
        self.vote, self.votes = self.slot(BOOL), self.slot(I32)
        self.order: list[Slot] = []
        """For each depth of loops, which loop the lane is in and which pass; else its step."""
        self.meetings: dict[object, Meeting] = {}

    def slot(self, type: Type) -> Slot:
        return Slot(type, Allocation(next(self._numbers), "<lane state>", max(type.size, 4)))

    def meeting(self, op: Op) -> Meeting:
        kind = op.opcode, op.attribute, *(operand.type for operand in op.operands)
        if kind not in self.meetings:
            slots = ([self.slot(x.type) for x in values] for values in (op.operands, op.results))
            self.meetings[kind] = Meeting(Status.FIRST_MEETING + len(self.meetings), op, *slots)
        return self.meetings[kind]


def anyone(builder: Builder, condition: Value) -> Value:
    """Whether the condition holds in any active lane."""
    votes = builder.value(ops.BALLOT, builder.value(ops.ACTIVEMASK), condition)
    return builder.value(ops.NOT, builder.value(ops.EQ, votes, constant(votes.type, 0)))

"""Turns each element of a local array into a value.

That is free where every index is a constant. In a small array, an index that is known only at run
time chooses among the values instead.

Legal: the array belongs to one thread, and its address goes nowhere but to loads and stores. A
bounds check stays where it was.
"""

from __future__ import annotations

import math
from collections import Counter
from functools import partial, reduce

from lanewise.analysis.known import Known
from lanewise.analysis.linear import Linear
from lanewise.analysis.private import Access, Segment, segments
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant, undefined
from lanewise.ir.types import BOOL, I32, I64, LOCAL, Type, integer
from lanewise.passes.cells import State, Use, promote
from lanewise.passes.editing import rewrite

MAX_CHOICES = 16
"""Of one access. It costs about two instructions a choice, and memory a long wait."""
MAX_CHOICES_IN_ALL = 2048
MAX_CELLS = 1024


def arrays_to_registers(kernel: Kernel, known: Known) -> bool:
    found = [x for x in segments(known) if all(len(access.places) <= 1 for access in x.accesses)]
    return _to_registers(kernel, found, "is kept in registers")


def indices_to_choices(kernel: Kernel, known: Known) -> bool:
    def is_small(segment: Segment) -> bool:
        choices = [len(x.places) for x in segment.accesses if len(x.places) > 1]
        return max(choices, default=0) <= MAX_CHOICES and sum(choices) <= MAX_CHOICES_IN_ALL

    found = list(filter(is_small, segments(known)))
    return _to_registers(kernel, found, "is kept in registers, among which an index chooses")


def branch_on_chosen_arrays(kernel: Kernel, known: Known) -> bool:
    """An access at a constant place in one of two arrays becomes an access to each, in a branch."""

    def edit(builder: Builder, op: Op) -> bool:
        root, offset = known.address(op.operands[0])
        if root.type is not LOCAL or offset.terms or not (choice := root.made_by(ops.SELECT)):
            return False
        arms = Region(), Region()
        for arm, array in zip(arms, choice[1:], strict=True):
            with builder.inside(arm):
                address = builder.value(ops.OFFSET, array, constant(I64, offset.constant))
                builder.effect(ops.YIELD, *builder.copy(op, {op.operands[0]: address}).results)
        builder.define(op.results, builder.branch(choice[0], *arms))
        return True

    if not any(op.result.type is LOCAL for op in known.by_opcode[ops.SELECT]):
        return False
    return rewrite(kernel.body, ops.LOAD, edit) | rewrite(kernel.body, ops.STORE, edit)


def remark_on_arrays_in_memory(kernel: Kernel) -> None:
    for op in kernel.body.walk():
        if op.opcode is ops.ALLOC and op.result.type is LOCAL:
            message = (
                f"`{op.attribute.name}` stays in memory, as an index into it is only known at run"
                " time; index it with constants, or from short loops of constant length"
            )
            kernel.remark(op.location, "registers", message, fixed=False)


def _to_registers(kernel: Kernel, found: list[Segment], outcome: str) -> bool:
    uses: dict[Op, Use] = {}
    state: State = {}
    for segment in sorted(found, key=lambda x: x.array.number):
        cells = _Cells(segment)
        if len(cells.keys) <= MAX_CELLS:
            state |= dict.fromkeys(cells.keys, constant(cells.type, 0))
            uses |= {access.op: cells.use(access) for access in segment.accesses}
            kernel.remark(segment.location, "registers", f"`{segment.array.name}` {outcome}")
    if uses:
        promote(kernel.body, uses, state)
    return bool(uses)


class _Cells:
    """All of one size, which divides that of each access."""

    def __init__(self, segment: Segment) -> None:
        self.array, accesses = segment.array, segment.accesses
        spans = [(at, x.type.size) for x in accesses for at in x.places]
        self.size = math.gcd(8, *(at - spans[0][0] for at, _ in spans), *(n for _, n in spans))
        fitting = [x for x in accesses if x.type.size == self.size]
        types = Counter(x.type for x in [x for x in fitting if not x.is_store] or fitting)
        if any(x.type is not BOOL for x in accesses):
            del types[BOOL]
        self.type = max(types, key=types.__getitem__, default=integer(8 * self.size))
        self.keys = list({key: None for at, size in spans for key in self.covered(at, size)})

    def covered(self, at: int, size: int) -> list[tuple[object, int]]:
        return [(self.array, offset) for offset in range(at, at + size, self.size)]

    def use(self, access: Access) -> Use:
        if not access.is_store:
            return Use((), partial(self.load, access))
        written = [key for at in access.places for key in self.covered(at, access.type.size)]
        return Use(written, partial(self.store, access))

    def load(self, access: Access, builder: Builder, state: State) -> None:
        chosen: list[Value] = []
        for at in access.places:
            parts = [state[key] for key in self.covered(at, access.type.size)]
            chosen = (
                _either(builder, _is_at(builder, access, at), parts, chosen) if chosen else parts
            )
        value = _joined(builder, chosen, access.type) if chosen else undefined(access.type)
        builder.define(access.op.results, [value])

    def store(self, access: Access, builder: Builder, state: State) -> None:
        for at in access.places:
            keys = self.covered(at, access.type.size)
            parts = _split(builder, access.op.operands[1], self.type)
            if len(access.places) > 1:
                parts = _either(
                    builder, _is_at(builder, access, at), parts, [state[x] for x in keys]
                )
            state.update(zip(keys, parts, strict=True))


def _is_at(builder: Builder, access: Access, at: int) -> Value:
    """An offset within the array is told apart by its lowest 32 bits."""
    terms, start = access.offset
    scale = math.gcd(*terms.values())
    index = Linear({x: factor // scale for x, factor in terms.items()}).build(builder.value, I64)
    wanted = constant(I32, (at - start) // scale)
    return builder.value(ops.EQ, builder.resize(index, I32), wanted)


def _either(builder: Builder, test: Value, new: list[Value], old: list[Value]) -> list[Value]:
    return [builder.value(ops.SELECT, test, *pair) for pair in zip(new, old, strict=True)]


def _as(builder: Builder, value: Value, type: Type) -> Value:
    if value.type is type:
        return value
    if type is BOOL:
        return builder.value(ops.ULT, constant(value.type, 0), value)
    return builder.value(ops.ZEXT if value.type is BOOL else ops.BITCAST, value, type=type)


def _split(builder: Builder, value: Value, part: Type) -> list[Value]:
    if value.type.size == part.size:
        return [_as(builder, value, part)]
    bits, narrow = _as(builder, value, integer(8 * value.type.size)), integer(8 * part.size)
    shifts = (constant(bits.type, n) for n in range(0, bits.type.bits, narrow.bits))
    pieces = (builder.resize(builder.value(ops.LSHR, bits, n), narrow) for n in shifts)
    return [_as(builder, piece, part) for piece in pieces]


def _joined(builder: Builder, parts: list[Value], type: Type) -> Value:
    if len(parts) == 1:
        return _as(builder, parts[0], type)
    wide, narrow = integer(8 * type.size), integer(8 * parts[0].type.size)
    pieces = [builder.resize(_as(builder, part, narrow), wide, signed=False) for part in parts]
    shifted = (
        builder.value(ops.SHL, x, constant(wide, n * narrow.bits)) for n, x in enumerate(pieces)
    )
    return _as(builder, reduce(partial(builder.value, ops.OR), shifted), type)

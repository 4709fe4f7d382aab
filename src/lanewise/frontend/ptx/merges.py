"""Keeps track of an address's allocation where control flow merges.

An address that is always in one array crosses the merge as its offset, so that the array's own
address cancels on the other side. One that may be in several variables brings a tag that says
which: a swap of two buffers is then as uniform as its condition.
"""

from __future__ import annotations

from collections.abc import Callable

from lanewise.frontend.ptx.provenance import Provenance
from lanewise.frontend.ptx.roots import Root
from lanewise.frontend.ptx.syntax import Variable
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Region, Value, constant, is_undefined, undefined
from lanewise.ir.types import I32, I64


class Merges:
    def __init__(
        self, builder: Builder, provenance: Provenance, roots: dict[Variable, Root]
    ) -> None:
        self.builder, self.provenance, self.roots = builder, provenance, roots
        self.numbers = {variable: number for number, variable in enumerate(roots)}
        self._tags: dict[Value, Value] = {}

    def is_in(self, address: Value, variable: Variable) -> Value:
        number = constant(I32, self.numbers[variable])
        return self.builder.value(ops.EQ, self._tag(address), number)

    def _needs_tag(self, value: Value) -> bool:
        return len(self.provenance[value]) > 1 and bool(self.provenance.variables(value))

    def _tag(self, value: Value) -> Value:
        if value in self._tags:
            return self._tags[value]
        variables = self.provenance.variables(value)
        return constant(I32, self.numbers[variables[0]]) if variables else undefined(I32)

    def _base(self, value: Value) -> Value | None:
        variables = self.provenance.variables(value) or []
        if len(variables) != 1 or value.type is not I64:
            return None
        address = self.roots[variables[0]].address
        return address if address.number is None else None

    def _less(self, value: Value, base: Value) -> Value:
        return value if is_undefined(value) else self.builder.value(ops.SUB, value, base)

    def plain(self, op: Op) -> None:
        """Appends an op that has no regions."""
        builder = self.builder
        if op.opcode is ops.SELECT and (base := self._base(op.result)):
            offsets = [self._less(x, base) for x in op.operands[1:]]
            chosen = builder.value(ops.SELECT, op.operands[0], *offsets)
            builder.define(op.results, [builder.value(ops.ADD, chosen, base)])
            return
        builder.region.ops.append(op)
        if not op.results or not self._needs_tag(op.result):
            return
        if op.opcode is ops.SELECT:
            tag = builder.value(ops.SELECT, op.operands[0], *map(self._tag, op.operands[1:]))
        else:
            tag = self._tag(next(x for x in op.operands if self.provenance.variables(x)))
        self._tags[op.result] = tag

    def construct(self, op: Op, rewrite: Callable[[Region], None]) -> None:
        """Appends an `if` or a loop, whose regions go through `rewrite`."""
        results, carried = op.results.copy(), op.regions[0].arguments[1:]
        tagged = [
            slot
            for slot, result in enumerate(results)
            if self._needs_tag(result) or (carried and self._needs_tag(carried[slot]))
        ]
        for slot in tagged:
            op.results.append(self._tags.setdefault(results[slot], Value(I32, op)))
            if carried:
                op.regions[0].arguments.append(self._tags.setdefault(carried[slot], Value(I32)))
                op.operands.append(self._tag(op.operands[slot + 1]))
        bases = {slot: base for slot, x in enumerate(results) if (base := self._base(x))}
        for region in op.regions:
            rewrite(region)
            for way in (*region.breaks, region.ops[-1]) if tagged else ():
                given = way.operands[way.opcode is ops.BREAK_IF :]
                way.operands += [self._tag(given[slot]) for slot in tagged]
            if bases:
                self._pass_offsets(region, bases)
        builder = self.builder
        builder.location = op.location
        for slot, base in bases.items() if carried else ():
            op.operands[slot + 1] = self._less(op.operands[slot + 1], base)
        builder.region.ops.append(op)
        for slot, base in bases.items():
            op.results[slot] = Value(I64, op)
            builder.define([results[slot]], [builder.value(ops.ADD, op.results[slot], base)])

    def _pass_offsets(self, region: Region, bases: dict[int, Value]) -> None:
        builder, before, region.ops = self.builder, region.ops, []
        with builder.inside(region):
            for slot, base in bases.items() if region.arguments else ():
                address, region.arguments[slot + 1] = region.arguments[slot + 1], Value(I64)
                builder.define(
                    [address], [builder.value(ops.ADD, region.arguments[slot + 1], base)]
                )
            for op in before:
                if op.opcode is ops.YIELD or op.opcode is ops.BREAK_IF:
                    first = int(op.opcode is ops.BREAK_IF)
                    for slot, base in bases.items():
                        op.operands[first + slot] = self._less(op.operands[first + slot], base)
                region.ops.append(op)

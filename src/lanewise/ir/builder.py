"""Appends ops to a region."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.errors import NOWHERE, Location
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value, constant
from lanewise.ir.ops import Opcode
from lanewise.ir.types import I64, SCALARS, Type, shaped


def result_type(opcode: Opcode, operands: Sequence[Value]) -> Type:
    if opcode.result in SCALARS:
        return shaped(opcode.result, operands[-1].type.shape if operands else ())
    return operands[opcode.operands.index(opcode.result)].type


def fold(opcode: Opcode, operands: Sequence[Value], type: Type) -> Value | None:
    """The op's result, if it is exact and its operands are constants."""
    if opcode.evaluate is None or opcode is ops.MATH:
        return None
    for operand in operands:
        if operand.number is None:
            return None
    arrays = (np.array([operand.number], operand.type.dtype) for operand in operands)
    result = opcode.apply(type, None, *arrays).item()
    # A Python float cannot be trusted to keep the bits of a NaN.
    return None if opcode is ops.BITCAST and result != result else constant(type, result)


def loop_region(initial: Sequence[Value]) -> Region:
    return Region([I64, *(value.type for value in initial)])


class Builder:
    def __init__(self, region: Region | None = None, location: Location = NOWHERE) -> None:
        self.region = region or Region()
        self.location = location

    def value(
        self, opcode: Opcode, *operands: Value, type: Type | None = None, attribute: Any = None
    ) -> Value:
        """The result of a new op, or a constant. Give `type` where the operands leave it open."""
        type = type or result_type(opcode, operands)
        folded = fold(opcode, operands, type)
        return folded or self.append(opcode, operands, [type], attribute).result

    def effect(self, opcode: Opcode, *operands: Value, attribute: Any = None) -> None:
        """Adds an op that has no result."""
        self.append(opcode, operands, (), attribute)

    def resize(self, value: Value, type: Type, signed: bool = True) -> Value:
        """An integer at another width."""
        if value.type is type:
            return value
        widen = ops.SEXT if signed else ops.ZEXT
        return self.value(widen if type.bits > value.type.bits else ops.TRUNC, value, type=type)

    def branch(self, condition: Value, then: Region, otherwise: Region) -> list[Value]:
        types = [value.type for value in then.yielded]
        return self.append(ops.IF, [condition], types, regions=[then, otherwise]).results

    def loop(self, count: Value, initial: Sequence[Value], body: Region) -> list[Value]:
        types = [value.type for value in initial]
        return self.append(ops.LOOP, [count, *initial], types, regions=[body]).results

    def append(
        self,
        opcode: Opcode,
        operands: Sequence[Value],
        types: Sequence[Type],
        attribute: Any = None,
        regions: Sequence[Region] = (),
    ) -> Op:
        op = Op(opcode, operands, types, attribute, regions, self.location)
        self.region.ops.append(op)
        return op

    @contextmanager
    def inside(self, region: Region) -> Iterator[Region]:
        outer, self.region = self.region, region
        try:
            yield region
        finally:
            self.region = outer

    def all(self, tests: Iterable[Value]) -> Value:
        """Whether each holds. There is at least one."""
        return reduce(partial(self.value, ops.AND), tests)

    def yielding(self, *values: Value) -> Region:
        """A region that does nothing else."""
        with self.inside(Region()) as region:
            self.effect(ops.YIELD, *values)
        return region

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """An `if` with one arm and no results."""
        with self.inside(Region()) as then:
            yield
            self.effect(ops.YIELD)
        self.branch(condition, then, self.yielding())

    def copy(self, op: Op, renamed: dict[Value, Value]) -> Op:
        """Appends a deep copy that reads through `renamed`, and adds its own values to that."""
        regions = []
        for region in op.regions:
            with self.inside(region.twin()) as twin:
                renamed.update(zip(region.arguments, twin.arguments, strict=True))
                for inner in region.ops:
                    self.copy(inner, renamed)
            regions.append(twin)
        operands = [renamed.get(operand, operand) for operand in op.operands]
        types = [result.type for result in op.results]
        made = Op(op.opcode, operands, types, op.attribute, regions, op.location)
        self.region.ops.append(made)
        renamed.update(zip(op.results, made.results, strict=True))
        return made

    def recompute(
        self, value: Value, within: Container[Value], renamed: dict[Value, Value]
    ) -> Value:
        """Copies the pure ops `within` some place that lead to the value from what is `renamed`."""
        if value in within and value not in renamed:
            assert value.op is not None and value.op.opcode.pure
            for operand in value.op.operands:
                self.recompute(operand, within, renamed)
            self.copy(value.op, renamed)
        return renamed.get(value, value)

    def define(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        """Turns the values of a removed op into copies of others, which keeps their uses valid."""
        for result, source in zip(old, new, strict=True):
            result.op = self.append(ops.COPY, [source], ())
            result.op.results = [result]

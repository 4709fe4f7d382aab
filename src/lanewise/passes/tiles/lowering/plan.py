"""Decides which tiles are kept in scratch memory.

Any other is fused: each element is computed in the loop that reads it. That is free for a value
with one reader, and cheaper than memory for the arithmetic of indices and masks.

Legal: a load is put off until its reader only if nothing up to there may change what it reads.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from lanewise.analysis.aliasing import Aliasing
from lanewise.ir import ops, tiles
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.ops import Trait
from lanewise.passes.tiles.lowering.views import leading_axis

_REPEATING = (tiles.BROADCAST, tiles.GATHER, tiles.JOIN, tiles.CONCATENATE)
_MOVING = (*_REPEATING, tiles.TRANSPOSE, tiles.SPLIT)
_VIEWS = (tiles.RANGE, tiles.SPLAT, tiles.BROADCAST, tiles.RESHAPE, tiles.TRANSPOSE, tiles.SPLIT)
FUSIBLE = (*_VIEWS, *_REPEATING, tiles.EACH, tiles.LOAD, ops.SELECT, ops.COPY)
_VISITING_ALL = (tiles.FOLD, tiles.SCAN, tiles.STORE, tiles.EACH)
_INDEXING = (tiles.ADD_POINTER, "arith.cmpi", "tt.bitcast", *tiles.CORE)
_MAX_RECOMPUTED_OPS = 48


class _Reader(NamedTuple):
    """A loop that reads a tile."""

    op: Op
    route: tuple[object, ...]
    """The ops in between that change the place. Along each route, elements are computed anew."""
    repeats: bool


class Plan(NamedTuple):
    kept: set[Value]
    filled_by_reader: set[Value]
    """Those of the kept that need no loop of their own, as their first reader's serves."""


def make_plan(kernel: Kernel) -> Plan:
    planner = _Planner(kernel)
    planner.region(kernel.body)
    return planner.plan


class _Planner:
    def __init__(self, kernel: Kernel) -> None:
        self.aliasing = Aliasing(kernel)
        self.plan = Plan(set(), set())
        self.order = {op: number for number, op in enumerate(kernel.body.walk())}
        self.readers: dict[Value, set[_Reader]] = defaultdict(set)
        self.cheap: dict[Value, int] = {}
        """The number of ops that it takes to compute an element again."""
        for op in kernel.body.walk():
            is_view = op.opcode in _VIEWS
            if (is_view or tiles.is_each(op, *_INDEXING)) and op.result.type.shape:
                inputs = sum(self.cheap.get(x, bool(x.type.shape)) for x in op.operands)
                if is_view or inputs < _MAX_RECOMPUTED_OPS:
                    self.cheap[op.result] = inputs + (not is_view)

    def region(self, region: Region) -> None:
        positions = {op: position for position, op in enumerate(region.ops)}
        for op in reversed(region.ops):
            for inner in op.regions:
                self.region(inner)
            readers = {_Reader(op, (), False)}
            if op.opcode in FUSIBLE and op.result.type.shape:
                readers = self.place(op, region, positions) or readers
            for position, operand in enumerate(op.operands):
                self.readers[operand] |= {_through(op, position, reader) for reader in readers}

    def place(self, op: Op, region: Region, positions: dict[Op, int]) -> set[_Reader]:
        """The readers that will compute the op's elements."""
        readers = self.readers[op.result]
        if op.result in self.cheap or not readers:
            return readers
        reader, *others = sorted(readers, key=lambda x: self.order[x.op])
        can_wait = not reader.repeats and self.can_wait(op, reader, region, positions)
        if can_wait and not others:
            return readers
        self.plan.kept.add(op.result)
        visits_all = reader.op.opcode in _VISITING_ALL and not reader.route
        if (
            can_wait
            and visits_all
            and others[0].op is not reader.op
            and not leading_axis(reader.op)
        ):
            self.plan.filled_by_reader.add(op.result)
            return {reader}
        return set()

    def can_wait(self, op: Op, reader: _Reader, region: Region, positions: dict[Op, int]) -> bool:
        if reader.op not in positions:
            return False
        if op.opcode is not tiles.LOAD:
            return True
        # Going across the pointers is slow in a tile, but far slower in the array itself.
        turns = any(isinstance(x, Op) and x.opcode is tiles.TRANSPOSE for x in reader.route)
        if turns or leading_axis(op) != leading_axis(reader.op):
            return False
        passed = region.ops[positions[op] : positions[reader.op] + 1]
        is_ordered = any(x.has(Trait.ORDERS) for x in passed)
        return not is_ordered and not self.aliasing.may_write(passed, op.operands[0])


def _through(op: Op, position: int, reader: _Reader) -> _Reader:
    if op.opcode is tiles.DOT:
        # The code that starts a sum is there once for each row of a block.
        return _Reader(op, (position,), repeats=position == 2)
    if op.opcode in _MOVING:
        return _Reader(reader.op, (*reader.route, op), reader.repeats or op.opcode in _REPEATING)
    return reader

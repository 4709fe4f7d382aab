"""Runs a warp once for each row that a flat index takes it across, so that the row is uniform.

    y, x = i // n, i % n    ->    for y in range(the first lane's row, the last lane's row + 1):
    rest(y, x)                        x = i - y * n
                                      if 0 <= x < n:
                                          rest(y, x)

Legal: for a positive `n`, exactly one pass has a lane's quotient. What follows has no warp
operation or barrier, and gives no value, so the lanes need not run it together.
"""

from __future__ import annotations

import numpy as np

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.backend.cpu.hot.probe import Probe, is_same_for_all
from lanewise.backend.cpu.hot.width import may_regroup
from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.expression import Expr, apply
from lanewise.ir.nodes import Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import I64

_MIN_ROW = 12
# In longer rows, most blocks lie within one, which the speculation finds.
_MAX_ROW_IN_BLOCKS = 16


def split_rows(probe: Probe, known: Known) -> bool:
    return _split_in(probe.kernel.body, probe, known) if may_regroup(known) else False


def _split_in(region: Region, probe: Probe, known: Known) -> bool:
    for position, op in enumerate(region.ops):
        if op.opcode is ops.IF and not op.results:
            if any(_split_in(arm, probe, known) for arm in op.regions):
                return True
        elif _crosses_rows(op, probe, known):
            rest = region.ops[position:]
            if any(later.has(Trait.CONVERGENT) for later in rest):
                return False
            del region.ops[position:]
            _split(Builder(region, op.location), op, rest, probe.kernel.warp_size)
            return True
    return False


def _crosses_rows(op: Op, probe: Probe, known: Known) -> bool:
    if op.opcode not in ops.DIVISIONS or not is_same_for_all(op.operands[1]):
        return False
    indices, lengths = map(probe.numbers, op.operands)
    if (
        indices is None
        or lengths is None
        or (np.diff(indices[: probe.kernel.warp_size]) != 1).any()
    ):
        return False
    length, threads = int(lengths[0]), probe.kernel.threads
    is_crossed = _MIN_ROW <= length < _MAX_ROW_IN_BLOCKS * threads and length % threads != 0
    return is_crossed and known.ranges[op.operands[0]].within(Interval(0, 2**40))


def _split(builder: Builder, division: Op, rest: list[Op], warp_size: int) -> None:
    index, length, lane = (
        Expr(builder, builder.resize(value, I64))
        for value in (*division.operands, builder.value(ops.LANE_ID))
    )
    with builder.inside(Region()) as in_rows:
        first = apply(ops.FLOORDIV, index - lane, length)
        count = apply(ops.FLOORDIV, index - lane + (warp_size - 1), length) - first + 1
        with builder.inside(loop_region([])) as body:
            row = first + Expr(builder, body.arguments[0])
            column = index - row * length
            with builder.when(((column > -1) & (column < length)).value):
                _copy_with(builder, rest[:-1], division, row.value, column.value)
            builder.effect(ops.YIELD)
        builder.loop(count.value, [], body)
        builder.effect(ops.YIELD)
    as_it_was = Region()
    as_it_was.ops = rest
    builder.branch(builder.value(ops.LT, constant(I64, 0), length.value), in_rows, as_it_was)
    builder.effect(ops.YIELD)


def _copy_with(builder: Builder, rest: list[Op], division: Op, row: Value, column: Value) -> None:
    renamed: dict[Value, Value] = {}
    row, column = (builder.resize(x, division.result.type) for x in (row, column))
    for op in (inner for top in rest for inner in builder.copy(top, renamed).walk()):
        if op.opcode in ops.DIVISIONS and op.operands == division.operands:
            op.operands = [row if op.opcode in ops.QUOTIENTS else column]
            op.opcode = ops.COPY

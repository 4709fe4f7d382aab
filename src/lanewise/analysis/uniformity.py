"""The spread of every value: uniformity in the warp and in the block, and lane strides.

A spread holds among the lanes that are active where the value is defined. Lanes that leave a loop
in different passes, or take different arms, bring different values to its results.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable
from functools import reduce

import numpy as np

from lanewise.analysis.intervals import Interval
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.spread import MAX_MODULUS, VARYING, Spread, observed
from lanewise.ir import ops
from lanewise.ir.nodes import ANY_BLOCK, Kernel, Op, Region, Value, coordinates, is_undefined
from lanewise.ir.tiles import Spelling
from lanewise.ir.types import BOOL, LOCAL

MAX_LOOSE_OFFSET = 1 << 20
_BITWISE = {ops.AND: int.__and__, ops.OR: int.__or__, ops.XOR: int.__xor__}


class Uniformity:
    def __init__(
        self, kernel: Kernel, ranges: Ranges | None = None, loose: Container[Value] = ()
    ) -> None:
        """`loose` are widened indices that keep their lanes' offsets, whether they wrap or not."""
        self.kernel, self.loose = kernel, loose
        self.ranges = ranges or Ranges(kernel)
        self._in_warp = Spread(kernel.warp_size, (0,) * kernel.warp_size)
        self._in_block = self._in_warp._replace(same_in_block=True)
        self._spreads: dict[Value, Spread] = {}
        self._region(kernel.whole_body)

    def __getitem__(self, value: Value) -> Spread:
        if value not in self._spreads and isinstance(value.number, int):
            residue = value.number % MAX_MODULUS
            self._spreads[value] = self._in_block._replace(modulus=MAX_MODULUS, residue=residue)
        return self._spreads.get(value, self._in_block)

    def conditions(self, op: Op) -> list[Spread]:
        """The spreads of all that steers an `if` or a `loop`."""
        breaks = (leaving.operands[0] for leaving in op.regions[0].breaks)
        return [self[value] for value in (op.operands[0], *breaks)]

    def splits_warp(self, op: Op) -> bool:
        return not all(spread.uniform for spread in self.conditions(op))

    def splits_block(self, op: Op) -> bool:
        return not all(spread.same_in_block for spread in self.conditions(op))

    def cannot_wrap(self, value: Value) -> bool:
        """Whether, in a group with an active lane, adding an offset never overflows."""
        offsets = self[value].offsets
        reach = max(offsets, default=0) - min(offsets, default=0)
        return self.ranges[value].plus(Interval(-reach, reach)).fits(value.type)

    def _region(self, region: Region) -> None:
        for op in region.ops:
            if op.opcode is ops.IF:
                for arm in op.regions:
                    self._region(arm)
                self._results(op, [arm.yielded for arm in op.regions])
            elif op.opcode is ops.LOOP:
                self._loop(op)
            elif op.results:
                spread = self._pure(op) if op.opcode.pure else self._impure(op)
                for result in op.results:
                    self._spreads[result] = spread

    def _join(self, values: Iterable[Value]) -> Spread:
        spreads = [self[value] for value in values if not is_undefined(value)]
        return reduce(Spread.join, spreads) if spreads else self._in_block

    def _results(self, op: Op, ways_out: list[list[Value]]) -> None:
        for result, *values in zip(op.results, *ways_out, strict=True):
            one_source = op.opcode is ops.IF and any(map(is_undefined, values))
            spread = self._join(values) if one_source or not self.splits_warp(op) else VARYING
            same = spread.same_in_block and not self.splits_block(op)
            self._spreads[result] = spread._replace(same_in_block=same)

    def _loop(self, op: Op) -> None:
        """Assumes the best of the carried values, and weakens that until a pass bears it out."""
        body, initial = op.regions[0], op.operands[1:]
        carried = body.arguments[1:]
        for value, first in zip(carried, initial, strict=True):
            start = self._in_block if is_undefined(first) else self[first]
            self._spreads[value] = self._spreads.get(value, start).join(start)
        changed = True
        while changed:
            self._region(body)
            joined = {pair[0]: self._join(pair) for pair in zip(carried, body.yielded, strict=True)}
            changed = any(self[value] != spread for value, spread in joined.items())
            self._spreads.update(joined)
        self._results(op, [carried, *(leaving.operands[1:] for leaving in body.breaks)])

    def _impure(self, op: Op) -> Spread:
        if isinstance(op.attribute, Spelling):
            # A tile kernel has one thread of control.
            return self._in_block
        operands = [self[operand] for operand in op.operands]
        match op.opcode:
            case ops.LOAD if operands[0].uniform:
                return self._in_block if operands[0].same_in_block else self._in_warp
            case ops.BARRIER_COUNT:
                return self._in_block
            case ops.ACTIVEMASK:
                return self._in_warp
            case ops.BALLOT | ops.REDUCE if operands[0].uniform:
                return self._in_warp
            case ops.SHUFFLE if op.attribute == "index":
                return self._in_warp if operands[0].uniform and operands[2].uniform else VARYING
        return VARYING

    def _pure(self, op: Op) -> Spread:
        if op.opcode is ops.THREAD_IDX and self.kernel.block == ANY_BLOCK:
            return VARYING
        if op.opcode is ops.THREAD_IDX or op.opcode is ops.LANE_ID:
            size = self.kernel.warp_size
            threads = np.arange(self.kernel.warps * size).reshape(-1, size)
            if op.opcode is ops.LANE_ID:
                return observed(threads % size)
            return observed(thread_index(threads, self.kernel)[op.attribute])
        if op.opcode is ops.WARP_ID:
            return self._in_warp
        if op.opcode is ops.ALLOC and op.result.type is LOCAL:
            return VARYING
        operands = [self[operand] for operand in op.operands]
        if any(spread.varying for spread in operands):
            return VARYING
        spread = self._keeping_offsets(op, operands) or self._per_group(op, operands)
        same = all(operand.same_in_block for operand in operands)
        return spread._replace(same_in_block=same)

    def _per_group(self, op: Op, operands: list[Spread]) -> Spread:
        """Any op gives equal results for equal operands."""
        group = min((spread.flat_group() for spread in operands), default=self.kernel.warp_size)
        if group == 1:
            return VARYING
        alignment = 1
        if op.opcode is ops.MUL:
            alignment = math.prod(spread.regrouped(group).alignment for spread in operands)
        return Spread(group, self._in_warp.offsets, min(alignment, MAX_MODULUS))

    def _keeping_offsets(self, op: Op, operands: list[Spread]) -> Spread | None:
        """The rules for operands whose lanes differ. Their offsets wrap as the values do."""
        if not operands or op.operands[-1].type is BOOL or op.operands[-1].type.bits < 32:
            return None
        a, number = operands[0], op.operands[-1].number
        match op.opcode:
            case ops.ADD | ops.OFFSET:
                return a.plus(operands[1])
            case ops.SUB:
                return a.plus(operands[1], -1)
            case ops.SELECT if a.uniform:
                return operands[1].join(operands[2])
            case ops.COPY:
                return a
            case ops.TRUNC | ops.BITCAST if op.result.type.bits >= 32:
                return a if "float" not in (op.result.type.kind, op.operands[0].type.kind) else None
            case ops.SEXT | ops.ZEXT if op.result in self.loose:
                return a if max(map(abs, a.offsets)) <= MAX_LOOSE_OFFSET else None
            case ops.SEXT if self.cannot_wrap(op.operands[0]):
                return a
            case ops.LT if all(map(self.cannot_wrap, op.operands)):
                gap = a.plus(operands[1], -1)
                if not gap.varying and gap.between_multiples(gap.modulus):
                    return Spread(gap.group, self._in_warp.offsets)
            case ops.MUL if number is not None:
                return a.times(number)
            case ops.ASHR if number is not None and 0 <= number < 31:
                return self._divided(op.operands[0], 1 << number)
            case ops.FLOORDIV if number is not None and number > 0:
                return self._divided(op.operands[0], number)
            case ops.AND | ops.OR | ops.XOR if number is not None and 0 <= number < a.modulus:
                modulus = MAX_MODULUS if op.opcode is ops.AND else a.modulus
                return a.with_bits(_BITWISE[op.opcode], number, modulus)
            case ops.AND | ops.OR | ops.XOR if number is not None and a.between_multiples(
                a.modulus
            ):
                return a.with_bits(_BITWISE[op.opcode], number % a.modulus, a.modulus)
            case ops.AND if number is not None and number > 0 and number & number + 1 == 0:
                return a if a.between_multiples(number + 1) else None
        return None

    def _divided(self, dividend: Value, divisor: int) -> Spread | None:
        a = self[dividend]
        if a.between_multiples(divisor):
            return Spread(a.group, self._in_warp.offsets)
        if a.modulus % divisor == 0 and self.cannot_wrap(dividend):
            return Spread(a.group, a.carries(divisor), a.modulus // divisor, a.residue // divisor)
        return None


class SingleLane(Uniformity):
    """In a warp of one lane every value is uniform."""

    def __getitem__(self, value: Value) -> Spread:
        return self._in_warp

    def _region(self, region: Region) -> None:
        """There is nothing to work out."""


def thread_index(threads: np.ndarray, kernel: Kernel) -> list[np.ndarray]:
    """As `coordinates`, but lanes past the block's end continue along its last axis."""
    index = list(coordinates(threads, kernel.block))
    last = max((axis for axis in range(3) if kernel.block[axis] > 1), default=0)
    index[last:] = [threads // math.prod(kernel.block[:last])] + [threads * 0] * (2 - last)
    return index

"""Which bytes of a thread's own arrays each access may touch.

One allocation may hold several of the source's arrays, so it is cut into the segments that no
access crosses.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.known import Known
from lanewise.analysis.linear import Linear
from lanewise.errors import Location
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Allocation
from lanewise.ir.types import I64, LOCAL, Type


class Access(NamedTuple):
    op: Op
    type: Type
    offset: Linear
    places: range
    """The offsets within the array that it may have."""

    @property
    def is_store(self) -> bool:
        return self.op.opcode is ops.STORE

    @property
    def end(self) -> int:
        return self.places[-1] + self.type.size


class Segment(NamedTuple):
    array: Allocation
    location: Location
    accesses: list[Access]


def segments(known: Known) -> Iterator[Segment]:
    """Of each array whose address goes nowhere but to loads and stores.

    Accesses that are sure to be outside the array make a segment of their own.
    """
    arrays = {
        op.result: op.attribute for op in known.by_opcode[ops.ALLOC] if op.result.type is LOCAL
    }
    locations = {op.attribute: op.location for op in known.by_opcode[ops.ALLOC]}
    accesses: dict[Allocation, list[Access]] = defaultdict(list)
    escaped = set()
    for op in known.kernel.whole_body.walk() if arrays else ():
        for position, operand in enumerate(op.operands):
            if operand not in arrays:
                continue
            if op.opcode is ops.OFFSET:
                arrays[op.result] = arrays[operand]
            elif op.opcode in (ops.LOAD, ops.STORE) and position == 0:
                accesses[arrays[operand]].append(_access(op, arrays[operand], known))
            else:
                escaped.add(arrays[operand])
    for array, found in accesses.items():
        if array not in escaped:
            yield from (Segment(array, locations[array], group) for group in _overlapping(found))


def _access(op: Op, array: Allocation, known: Known) -> Access:
    type, (_, offset) = op.moved.type, known.address(op.operands[0])
    low, high = 0, (array.size or 0) - type.size
    if not offset.terms:
        inside = low <= offset.constant <= high
        return Access(op, type, offset, range(offset.constant, offset.constant + inside))
    least, most = reach = known.ranges.of_sum(offset)
    step = math.gcd(*(factor * _factor_of(x, known) for x, factor in offset.terms.items()))
    if reach.fits(I64):
        low, high = max(low, least), min(high, most)
    return Access(op, type, offset, range(low + (offset.constant - low) % step, high + 1, step))


def _factor_of(value: Value, known: Known) -> int:
    """A number that divides it."""
    for narrow in value.made_by(ops.SEXT) or value.made_by(ops.ZEXT):
        terms, constant = known.sums[narrow]
        return math.gcd(2**narrow.type.bits, constant, *terms.values())
    return 1


def _overlapping(accesses: list[Access]) -> list[list[Access]]:
    groups: list[list[Access]] = []
    end = 0
    for access in sorted((x for x in accesses if x.places), key=lambda x: x.places[0]):
        if access.places[0] >= end:
            groups.append([])
        groups[-1].append(access)
        end = max(end, access.end)
    strays = [x for x in accesses if not x.places]
    return [*groups, strays] if strays else groups

"""How a warp's addresses lie in memory, where the spread says."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from lanewise.analysis.spread import Spread
from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.cpu.abi import PADDING
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm.writer import Operand, i64
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import GENERIC, LOCAL, SHARED

CACHE_LINE = 64
MIN_RUN = 4
"""Fewer consecutive lanes are not worth a vector access."""
_MAX_DENSE_STRIDE = 4
_MAX_RECORD = 8


class Piece(NamedTuple):
    """Lanes whose elements are so near each other that a few vectors cover them all."""

    lanes: range
    places: list[int]
    """How many elements each lane is past the lowest."""

    @property
    def lowest(self) -> int:
        return self.lanes[self.places.index(0)]

    @property
    def is_separate(self) -> bool:
        """Whether each lane has an element of its own."""
        return len(set(self.places)) == len(self.places)

    def lanes_by_place(self) -> Iterator[tuple[int, list[int | None]]]:
        """For each vector that covers some, its first place and whose its elements are."""
        owners, count = dict(zip(self.places, self.lanes, strict=True)), len(self.lanes)
        for first in range(0, max(self.places) + 1, count):
            yield first, [owners.get(place) for place in range(first, first + count)]


def in_scratch(address: Value) -> bool:
    while address.type is GENERIC and (parts := address.made_by(ops.OFFSET)):
        address = parts[0]
    is_allocated = (
        address.type is GENERIC and address.op is not None and address.op.opcode is ops.ALLOC
    )
    return is_allocated or address.type is SHARED or address.type is LOCAL


def is_padded(address: Value, spread: Spread) -> bool:
    """Whether even the inactive lanes point into scratch memory, since an active one does."""
    is_one_group = not spread.varying and spread.group == len(spread.offsets)
    return (
        is_one_group
        and max(spread.offsets) - min(spread.offsets) < PADDING // 2
        and in_scratch(address)
    )


@lru_cache(maxsize=256)
def run_length(spread: Spread, size: int) -> int:
    """The most lanes in a row, from a multiple of that number, whose addresses are consecutive."""
    length = spread.group
    while length > 1 and any(
        offset != spread.offsets[lane - lane % length] + lane % length * size
        for lane, offset in enumerate(spread.offsets)
    ):
        length //= 2
    return length


def record_bytes(spread: Spread, size: int) -> int:
    """The distance between neighbouring lanes, if that is always the same few elements, or zero."""
    stride = spread.offsets[1] - spread.offsets[0] if spread.group >= MIN_RUN else 0
    is_short = stride % size == 0 and 1 < stride // size <= _MAX_RECORD
    return stride if is_short and run_length(spread, stride) == spread.group else 0


def has_few_runs(spread: Spread, size: int) -> bool:
    """Counting once those that several lanes share."""
    firsts = range(0, len(spread.offsets), run_length(spread, size))
    runs = {(lane // spread.group, spread.offsets[lane]) for lane in firsts}
    return spread.uniform or 0 < len(runs) * MIN_RUN <= len(spread.offsets)


def dense_pieces(spread: Spread, size: int, vector_bytes: int) -> list[Piece]:
    """One for each register's worth of lanes, or none."""
    count, pieces = min(spread.group, vector_bytes // size), []
    for first in range(0, len(spread.offsets), count):
        offsets = spread.offsets[first : first + count]
        places = [(offset - min(offsets)) // size for offset in offsets]
        if any(x % size for x in offsets) or not 0 < max(places) < _MAX_DENSE_STRIDE * count:
            return []
        pieces.append(Piece(range(first, first + count), places))
    return pieces


def layout_of(spreads: Uniformity, access: Op) -> tuple[Spread, int]:
    """The spread of its address, and the size of its element."""
    return spreads[access.operands[0]], access.moved.type.size


def is_scattered(spreads: Uniformity, access: Op) -> bool:
    """Whether the lanes of a load or store go to memory one by one."""
    spread, size = layout_of(spreads, access)
    return not (has_few_runs(spread, size) or dense_pieces(spread, size, CACHE_LINE))


def pointer_in(lanes: Lanes, address: Value, lane: int) -> Operand:
    """For an address whose spread is known."""
    f, spread = lanes.f, lanes.spreads[address]
    first = lane - lane % spread.group
    is_rows = lanes.frame.is_hot and spread.group < lanes.width
    start = (is_rows and _multiplied_out(lanes, address, first)) or lanes.scalar(address, first)
    return f.index(f.pointer(start), "i8", spread.offsets[lane])


def _multiplied_out(lanes: Lanes, address: Value, lane: int) -> Operand | None:
    """Spells one group's row `y + 1` just as the next group's row `y`, so LLVM loads it once."""
    terms: dict[tuple[Operand, ...], int] = {}
    root, offset = lanes.polynomials.address(address)
    for monomial, factor in offset.terms.items():
        products = _products(lanes, monomial, lane)
        if products is None:
            return None
        for names, times in products:
            terms[names] = terms.get(names, 0) + factor * times
    f, total = lanes.f, lanes.scalar(root, lane)
    for names, factor in sorted(terms.items(), reverse=True):
        term = i64(factor)
        for name in names:
            term = f.binary("mul", f.resize(name, "i64", signed=True), term)
        total = f.binary("add", total, term)
    return total


def _products(
    lanes: Lanes, monomial: tuple[Value, ...], lane: int
) -> list[tuple[tuple[Operand, ...], int]] | None:
    """Each variable is its group's first lane plus a number."""
    products: list[tuple[tuple[Operand, ...], int]] = [((), 1)]
    for value in monomial:
        spread = lanes.spreads[value]
        if spread.varying or not lanes.spreads.cannot_wrap(value):
            return None
        first, offset = lanes.parts(value)[lane // spread.group], spread.offsets[lane]
        products = [
            *((tuple(sorted((*names, first))), times) for names, times in products),
            *((names, times * offset) for names, times in products if offset),
        ]
    return products

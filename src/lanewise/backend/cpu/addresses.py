"""How a warp's addresses lie in memory, where the spread says."""

from __future__ import annotations

from lanewise.analysis.polynomials import Monomial
from lanewise.analysis.spread import Spread
from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm.writer import Operand, i64
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import LOCAL, SHARED

CACHE_LINE = 64


def in_scratch(address: Value) -> bool:
    return address.type is SHARED or address.type is LOCAL


def run_length(spread: Spread, size: int) -> int:
    """The most lanes in a row, from a multiple of that number, whose addresses are consecutive."""
    length = spread.group
    while length > 1 and any(
        offset != spread.offsets[lane - lane % length] + lane % length * size
        for lane, offset in enumerate(spread.offsets)
    ):
        length //= 2
    return length


def is_scattered(spreads: Uniformity, access: Op) -> bool:
    """Whether the lanes of a load, store or atomic go to memory one by one."""
    spread, value = spreads[access.operands[0]], (access.results or access.operands)[-1]
    return spread.varying or (not spread.flat and run_length(spread, value.type.size) == 1)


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
    while parts := address.made_by(ops.OFFSET):
        address, offset = parts
        for monomial, factor in lanes.polynomials[offset].terms.items():
            products = _products(lanes, monomial, lane)
            if products is None:
                return None
            for names, times in products:
                terms[names] = terms.get(names, 0) + factor * times
    f, total = lanes.f, lanes.scalar(address, lane)
    for names, factor in sorted(terms.items(), reverse=True):
        term = i64(factor)
        for name in names:
            term = f.binary("mul", f.resize(name, "i64", signed=True), term)
        total = f.binary("add", total, term)
    return total


def _products(
    lanes: Lanes, monomial: Monomial, lane: int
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

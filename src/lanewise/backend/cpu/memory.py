"""Loads, stores and bounds checks of a warp.

Consecutive addresses are vector accesses. Only active lanes' bytes are ever touched, except in
scratch memory, which one thread owns and which is padded.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from lanewise.analysis.spread import Spread
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Operand, i64, literal
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import LOCAL, SHARED

CACHE_LINE = 64


def in_scratch(address: Value) -> bool:
    return address.type is SHARED or address.type is LOCAL


def _run_length(spread: Spread, size: int) -> int:
    """The most lanes in a row, from a multiple of that number, whose addresses are consecutive."""
    length = spread.group
    while length > 1 and any(
        offset != spread.offsets[lane - lane % length] + lane % length * size
        for lane, offset in enumerate(spread.offsets)
    ):
        length //= 2
    return length


def _runs(lanes: Lanes, address: Value, length: int) -> list[tuple[Operand, range]]:
    starts = range(0, lanes.width, length)
    return [(lanes.f.pointer(lanes.scalar(address, n)), range(n, n + length)) for n in starts]


def _by_fullness(lanes: Lanes, full: Callable[[], None], partial: Callable[[], None]) -> None:
    """Masked accesses are slow enough on some processors to be worth a test."""
    f = lanes.f
    if lanes.active is lanes.everyone:
        full()
        return
    with f.block() as done:
        with f.when(f.compare("eq", lanes.active, lanes.everyone)):
            full()
            f.jump(done)
        partial()


def emit_load(lanes: Lanes, op: Op) -> None:
    f, address, element = lanes.f, op.operands[0], element_of(op.result.type)
    spread, size = lanes.spreads[address], op.result.type.size
    length = _run_length(spread, size)

    def lane_by_lane() -> Operand:
        pick = lanes.picker(address)
        return lanes.gather(element, lambda lane: f.load(element, f.pointer(pick(lane))))

    def masked() -> Operand:
        mask, runs = lanes.to_vector(lanes.active), _runs(lanes, address, length)
        return f.concatenate([f.masked_load(at, f.permute(mask, run), element) for at, run in runs])

    if spread.uniform:
        lanes.bind(op.result, f.load(element, f.pointer(lanes.scalar(address))))
    elif spread.varying:
        lanes.bind(op.result, lane_by_lane())
    elif length == lanes.width and in_scratch(address):
        lanes.bind(op.result, _load_for_everyone(lanes, op, length))
    else:
        result = f.variable(literal(element, 0, lanes.width))
        partial = masked if length >= 4 and size >= 4 else lane_by_lane
        _by_fullness(
            lanes,
            lambda: f.store(result, _load_for_everyone(lanes, op, length)),
            lambda: f.store(result, partial()),
        )
        lanes.bind(op.result, f.load(element, result, lanes.width))


def _load_for_everyone(lanes: Lanes, op: Op, length: int) -> Operand:
    """Loads each distinct run once, and deals the elements out to the lanes."""
    f, address, element = lanes.f, op.operands[0], element_of(op.result.type)
    spread = lanes.spreads[address]
    places: dict[tuple[int, int], int] = {}
    loaded: list[Operand] = []
    order: list[int] = []
    for first in range(0, lanes.width, length):
        place = places.setdefault((first // spread.group, spread.offsets[first]), len(places))
        if place == len(loaded):
            pointer = f.pointer(lanes.scalar(address, first))
            loaded.append(f.load(element, pointer, length if length > 1 else 0))
        order += range(place * length, (place + 1) * length)
    if length == 1:
        return f.permute(f.pack(loaded), order)
    padding = (1 << (len(loaded) - 1).bit_length()) - len(loaded)
    return f.permute(f.concatenate(loaded + loaded[:1] * padding), order)


def emit_store(lanes: Lanes, op: Op) -> None:
    f, (address, value) = lanes.f, op.operands
    length = _run_length(lanes.spreads[address], value.type.size)

    def lane_by_lane() -> None:
        pick_address, pick_value = lanes.picker(address), lanes.picker(value)
        with lanes.each_lane() as lane:
            f.store(f.pointer(pick_address(lane)), pick_value(lane))

    def whole() -> None:
        vector = lanes.vector(value)
        for at, run in _runs(lanes, address, length):
            f.store(at, f.permute(vector, run))

    def masked() -> None:
        vector, mask = lanes.vector(value), lanes.to_vector(lanes.active)
        for at, run in _runs(lanes, address, length):
            f.masked_store(at, f.permute(mask, run), f.permute(vector, run))

    def blended() -> None:
        vector, at = lanes.vector(value), f.pointer(lanes.scalar(address))
        before = f.load(vector.element, at, lanes.width)
        f.store(at, f.select(lanes.to_vector(lanes.active), vector, before))

    if lanes.spreads[address].uniform and lanes.spreads[value].uniform:
        f.store(f.pointer(lanes.scalar(address)), lanes.scalar(value))
    elif length < 4:
        lane_by_lane()
    elif length == lanes.width and in_scratch(address):
        _by_fullness(lanes, whole, blended)
    else:
        _by_fullness(lanes, whole, masked if value.type.size >= 4 else lane_by_lane)


def emit_prefetch(lanes: Lanes, op: Op) -> None:
    (address,) = op.operands
    spread, seen = lanes.spreads[address], set[tuple[int, int]]()
    for lane, offset in enumerate(spread.offsets):
        if (line := (lane // spread.group, offset // CACHE_LINE)) not in seen:
            seen.add(line)
            lanes.f.prefetch(lanes.f.pointer(lanes.scalar(address, lane)))


def emit_check(lanes: Lanes, op: Op) -> None:
    """A quick test that may raise a false alarm, and then an exact one."""
    f, (index, extent) = lanes.f, op.operands
    with f.when(_may_be_outside(lanes, index, extent), rarely=True):
        pick_index, pick_extent = lanes.picker(index), lanes.picker(extent)
        if lanes.spreads[index].uniform and lanes.spreads[extent].uniform:
            lane = lanes.first(lanes.active)
            lanes.frame.fault(op, lane, pick_index(lane), pick_extent(lane))
            return
        with lanes.each_lane() as lane:
            own = pick_index(lane), pick_extent(lane)
            with f.when(f.compare("uge", *own), rarely=True):
                lanes.frame.fault(op, lane, *own)


def _may_be_outside(lanes: Lanes, index: Value, extent: Value) -> Operand:
    f, spread = lanes.f, lanes.spreads[index]
    if spread.varying or not lanes.spreads[extent].uniform:
        narrow = lanes.fits_32_bits(index) and lanes.fits_32_bits(extent)
        sides = map(lanes.low_halves if narrow else lanes.vector, (index, extent))
        return lanes.any(lanes.among_active(lanes.to_bits(f.compare("uge", *sides))))
    tests = []
    for first in range(0, lanes.width, spread.group):
        offsets = spread.offsets[first : first + spread.group]
        for offset in sorted({min(offsets), max(offsets)}):
            extreme = f.binary("add", lanes.scalar(index, first), i64(offset))
            tests.append(f.compare("uge", extreme, lanes.scalar(extent)))
    return reduce(lambda a, b: f.binary("or", a, b), tests)

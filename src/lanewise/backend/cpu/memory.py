"""Loads and stores of a warp.

Consecutive addresses are vector accesses. Only active lanes' bytes are ever written, except in
scratch memory, which one thread owns and which is padded. Gather and scatter instructions are not
used: on AMD's processors they are slower than scalar code.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from lanewise.backend.cpu.addresses import CACHE_LINE, in_scratch, pointer_in, run_length
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.cpu.opcodes import STREAM
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Operand, literal
from lanewise.ir.nodes import Op, Value

# Up to this many elements apart, lanes are picked out of vectors that cover them all.
_MAX_DENSE_STRIDE = 4
_MIN_RUN = 4


def _runs(lanes: Lanes, address: Value, length: int) -> list[tuple[Operand, range]]:
    starts = range(0, lanes.width, length)
    return [(pointer_in(lanes, address, n), range(n, n + length)) for n in starts]


def _by_fullness(
    lanes: Lanes, full: Callable[[], None], partial: Callable[[], None], as_fast: bool = False
) -> None:
    f = lanes.f
    if lanes.active is lanes.everyone:
        full()
    elif as_fast:
        partial()
    else:
        with f.block() as done:
            with f.when(f.compare("eq", lanes.active, lanes.everyone)):
                with lanes.only(lanes.everyone):
                    full()
                f.jump(done)
            partial()


def _can_mask(lanes: Lanes, length: int, size: int) -> bool:
    return length >= _MIN_RUN and (size >= 4 or lanes.frame.processor.has_masks)


def emit_load(lanes: Lanes, op: Op) -> None:
    f, address, element = lanes.f, op.operands[0], element_of(op.result.type)
    spread, size = lanes.spreads[address], op.result.type.size
    length, invariant = run_length(spread, size), lanes.frame.is_invariant(op)

    def lane_by_lane() -> Operand:
        pick = lanes.picker(address)
        return lanes.gather(element, lambda lane: f.load(element, f.pointer(pick(lane))))

    def masked() -> Operand:
        mask, runs = lanes.to_vector(lanes.active), _runs(lanes, address, length)
        return f.concatenate([f.masked_load(at, f.permute(mask, run), element) for at, run in runs])

    if spread.uniform:
        lanes.bind(op.result, f.load(element, f.pointer(lanes.scalar(address)), 0, invariant))
    elif length == lanes.width and in_scratch(address):
        lanes.bind(op.result, _load_for_everyone(lanes, op, length))
    elif (
        length < _MIN_RUN and op not in lanes.frame.busiest and (spread.varying or not spread.flat)
    ):
        lanes.bind(op.result, lane_by_lane())
    else:
        result, can_mask = (
            f.variable(literal(element, 0, lanes.width)),
            _can_mask(lanes, length, size),
        )
        _by_fullness(
            lanes,
            lambda: f.store(result, _load_for_everyone(lanes, op, length)),
            lambda: f.store(result, masked() if can_mask else lane_by_lane()),
            as_fast=can_mask and (lanes.frame.processor.has_masks or not lanes.frame.is_hot),
        )
        lanes.bind(op.result, f.load(element, result, lanes.width))


def _load_for_everyone(lanes: Lanes, op: Op, length: int) -> Operand:
    """Loads each distinct run once, and deals the elements out to the lanes."""
    f, address, element = lanes.f, op.operands[0], element_of(op.result.type)
    spread, invariant = lanes.spreads[address], lanes.frame.is_invariant(op)
    if spread.varying:
        pick = lanes.picker(address)
        each = (f.pointer(pick(literal("i64", lane))) for lane in range(lanes.width))
        return f.pack([f.load(element, pointer) for pointer in each])
    if length < _MIN_RUN and (pieces := _dense_pieces(lanes, address, op.result.type.size)):
        return f.concatenate([_load_piece(lanes, op, *piece) for piece in pieces])
    places: dict[tuple[int, int], int] = {}
    loaded: list[Operand] = []
    order: list[int] = []
    for first in range(0, lanes.width, length):
        place = places.setdefault((first // spread.group, spread.offsets[first]), len(places))
        if place == len(loaded):
            pointer = pointer_in(lanes, address, first)
            loaded.append(f.load(element, pointer, length if length > 1 else 0, invariant))
        order += range(place * length, (place + 1) * length)
    return f.permute(f.pack(loaded) if length == 1 else f.concatenate(loaded), order)


def _dense_pieces(lanes: Lanes, address: Value, size: int) -> list[tuple[int, list[int]]] | None:
    """For each register's worth of lanes: the lowest one, and how many elements each is past it."""
    spread = lanes.spreads[address]
    if spread.varying:
        return None
    count, pieces = min(spread.group, lanes.frame.processor.vector_bytes // size), []
    for first in range(0, lanes.width, count):
        offsets = spread.offsets[first : first + count]
        places = [(offset - min(offsets)) // size for offset in offsets]
        if any(x % size for x in offsets) or not 0 < max(places) < _MAX_DENSE_STRIDE * count:
            return None
        pieces.append((first + places.index(0), places))
    return pieces


def _load_piece(lanes: Lanes, op: Op, lowest: int, places: list[int]) -> Operand:
    """Reads nothing before the first of the lanes' elements, or after the last."""
    f, element, span = lanes.f, element_of(op.result.type), max(places) + 1
    start, length = pointer_in(lanes, op.operands[0], lowest), 1 << span.bit_length() - 1
    length = min(length, len(places))
    firsts = [min(first, span - length) for first in range(0, span, length)]
    vectors = [f.load(element, f.index(start, element, first), length) for first in firsts]
    order = [x // length * length + x - firsts[x // length] for x in places]
    return f.permute(f.concatenate(vectors), order)


def emit_store(lanes: Lanes, op: Op) -> None:
    f, (address, value), processor = lanes.f, op.operands, lanes.frame.processor
    length = run_length(lanes.spreads[address], value.type.size)

    def lane_by_lane() -> None:
        pick_address, pick_value = lanes.picker(address), lanes.picker(value)
        with lanes.each_lane() as lane:
            f.store(f.pointer(pick_address(lane)), pick_value(lane))

    def whole() -> None:
        vector = lanes.vector(value)
        parts = [(at, f.permute(vector, run)) for at, run in _runs(lanes, address, length)]
        with f.block() as done:
            if op.opcode is STREAM and length * value.type.size % CACHE_LINE == 0:
                _stream(lanes, op, parts, done)
            for at, part in parts:
                f.store(at, part)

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
    elif length < _MIN_RUN:
        lane_by_lane()
    elif length == lanes.width and in_scratch(address):
        _by_fullness(lanes, whole, blended, as_fast=not lanes.frame.is_hot)
    elif _can_mask(lanes, length, value.type.size):
        _by_fullness(lanes, whole, masked, as_fast=processor.has_masks and op.opcode is not STREAM)
    else:
        _by_fullness(lanes, whole, lane_by_lane)


def _stream(lanes: Lanes, op: Op, parts: list[tuple[Operand, Operand]], done: str) -> None:
    """Only whole cache lines gain by going around the caches.

    The atomic with which a thread takes its next blocks puts these stores back in order.
    """
    f, addresses = lanes.f, (lanes.f.cast("ptrtoint", at, "i64") for at, _ in parts)
    excess = f.binary("and", reduce(lambda a, b: f.binary("or", a, b), addresses), CACHE_LINE - 1)
    with f.when(f.binary("and", f.compare("eq", excess, 0), lanes.frame.has_blocks(op.attribute))):
        for at, part in parts:
            f.store_around_caches(at, part, CACHE_LINE)
        f.jump(done)


def emit_prefetch(lanes: Lanes, op: Op) -> None:
    (address,) = op.operands
    spread, seen = lanes.spreads[address], set[tuple[int, int]]()
    for lane, offset in enumerate(spread.offsets):
        if (line := (lane // spread.group, offset // CACHE_LINE)) not in seen:
            seen.add(line)
            lanes.f.prefetch(lanes.f.pointer(lanes.scalar(address, lane)))

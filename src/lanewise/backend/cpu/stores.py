"""A warp's stores and prefetches.

Only active lanes' bytes are ever written, except in scratch memory, which one thread owns.
"""

from __future__ import annotations

from lanewise.backend.cpu.addresses import (
    CACHE_LINE,
    MIN_RUN,
    Piece,
    dense_pieces,
    is_padded,
    pointer_in,
    run_length,
)
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.cpu.masking import by_fullness, can_mask, mask_of, runs_of
from lanewise.backend.cpu.opcodes import STREAM
from lanewise.backend.cpu.wrapping import doubtful_indices, may_wrap, true_picker
from lanewise.backend.llvm.writer import Operand
from lanewise.ir.nodes import Op


def emit_store(lanes: Lanes, op: Op) -> None:
    f = lanes.f
    if not doubtful_indices(lanes, op):
        _store(lanes, op)
        return
    with f.block() as done:
        with f.when(may_wrap(lanes, op), rarely=True):
            _store_each(lanes, op, briefly=True)
            f.jump(done)
        _store(lanes, op)


def _store_each(lanes: Lanes, op: Op, briefly: bool = False) -> None:
    pick_address, pick_value = true_picker(lanes, op), lanes.picker(op.operands[1])
    with lanes.each_lane(briefly) as lane:
        lanes.f.store(lanes.f.pointer(pick_address(lane)), pick_value(lane))


def _store(lanes: Lanes, op: Op) -> None:
    f, frame, (address, value) = lanes.f, lanes.frame, op.operands
    spread, size = lanes.spreads[address], value.type.size
    length, blends = run_length(spread, size), is_padded(address, spread)

    def whole() -> None:
        vector = lanes.vector(value)
        parts = [(at, f.permute(vector, run)) for at, run in runs_of(lanes, address, length)]
        with f.block() as done:
            if op.opcode is STREAM and length * size % CACHE_LINE == 0:
                _stream(lanes, op, parts, done)
            for at, part in parts:
                f.store(at, part)

    def masked() -> None:
        vector = lanes.vector(value)
        for at, run in runs_of(lanes, address, length):
            _store_some(lanes, at, mask_of(lanes, run), f.permute(vector, run), blends)

    has_masks = frame.processor.has_masks
    if spread.uniform and lanes.spreads[value].uniform:
        f.store(f.pointer(lanes.scalar(address)), lanes.scalar(value))
    elif length >= MIN_RUN and (blends or can_mask(lanes, length, size)):
        is_cheap = not frame.is_hot if blends else has_masks and op.opcode is not STREAM
        by_fullness(lanes, whole, masked, as_fast=is_cheap)
    elif length >= MIN_RUN:
        by_fullness(lanes, whole, lambda: _store_each(lanes, op))
    elif op in frame.busiest and (blends or has_masks) and (pieces := _separate_pieces(lanes, op)):
        vector = lanes.vector(value)
        for piece in pieces:
            _store_piece(lanes, op, piece, vector, blends)
    else:
        _store_each(lanes, op)


def _store_some(lanes: Lanes, at: Operand, mask: Operand, vector: Operand, blends: bool) -> None:
    f = lanes.f
    if blends:
        f.store(at, f.select(mask, vector, f.load(vector.element, at, vector.width)))
    else:
        f.masked_store(at, mask, vector)


def _separate_pieces(lanes: Lanes, op: Op) -> list[Piece]:
    """Dense pieces in which no two lanes have the same element."""
    spread, size = lanes.spreads[op.operands[0]], op.operands[1].type.size
    pieces = dense_pieces(spread, size, lanes.frame.processor.vector_bytes)
    return pieces if all(piece.is_separate for piece in pieces) else []


def _store_piece(lanes: Lanes, op: Op, piece: Piece, vector: Operand, blends: bool) -> None:
    f, start = lanes.f, pointer_in(lanes, op.operands[0], piece.lowest)
    for first, owners in piece.lanes_by_place():
        order = [lanes.width if lane is None else lane for lane in owners]
        chosen, values = mask_of(lanes, owners), f.permute(vector, order, vector.like(0))
        _store_some(lanes, f.index(start, vector.element, first), chosen, values, blends)


def _stream(lanes: Lanes, op: Op, parts: list[tuple[Operand, Operand]], done: str) -> None:
    """Only whole cache lines gain by going around the caches.

    The atomic with which a thread takes its next blocks puts these stores back in order.
    """
    f, addresses = lanes.f, (lanes.f.cast("ptrtoint", at, "i64") for at, _ in parts)
    excess = f.binary("and", f.any_of(addresses), CACHE_LINE - 1)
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

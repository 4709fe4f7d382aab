"""A warp's loads.

Consecutive addresses are vector accesses, and near ones are picked out of vectors. Gather
instructions are not used: on AMD's processors they are slower than scalar code.
"""

from __future__ import annotations

from lanewise.backend.cpu.addresses import (
    Piece,
    dense_pieces,
    has_few_runs,
    is_padded,
    pointer_in,
    run_length,
)
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.cpu.masking import by_fullness, can_mask, mask_of, runs_of
from lanewise.backend.cpu.wrapping import doubtful_indices, may_wrap, true_picker
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Operand, i64, literal
from lanewise.ir.nodes import Op

_SMALLEST_PAGE = 4096


def emit_load(lanes: Lanes, op: Op) -> None:
    f, address, element = lanes.f, op.operands[0], element_of(op.result.type)
    if lanes.spreads[address].uniform:
        loaded = f.load(element, f.pointer(lanes.scalar(address)), 0, lanes.frame.is_invariant(op))
    elif doubtful_indices(lanes, op):
        result = f.stack(element, width=lanes.width)
        with f.block() as done:
            with f.when(may_wrap(lanes, op), rarely=True):
                f.store(result, _load_in_turn(lanes, op))
                f.jump(done)
            f.store(result, _load_vector(lanes, op))
        loaded = f.load(element, result, lanes.width)
    else:
        loaded = _load_vector(lanes, op)
    lanes.bind(op.result, loaded)


def _load_in_turn(lanes: Lanes, op: Op) -> Operand:
    f, pick, element = lanes.f, true_picker(lanes, op), element_of(op.result.type)
    return lanes.gather(element, lambda lane: f.load(element, f.pointer(pick(lane))))


def _load_vector(lanes: Lanes, op: Op) -> Operand:
    f, frame, address, element = lanes.f, lanes.frame, op.operands[0], element_of(op.result.type)
    spread, size = lanes.spreads[address], op.result.type.size
    length, is_regular = run_length(spread, size), has_few_runs(spread, size)
    pieces = [] if is_regular else dense_pieces(spread, size, frame.processor.vector_bytes)

    def for_everyone() -> Operand:
        if pieces:
            return f.concatenate([_load_piece(lanes, op, piece) for piece in pieces])
        return _load_each(lanes, op) if spread.varying else _load_runs(lanes, op, length)

    def masked() -> Operand:
        if pieces:
            return f.concatenate([_load_piece_masked(lanes, op, piece) for piece in pieces])
        runs = runs_of(lanes, address, length)
        return f.concatenate([f.masked_load(at, mask_of(lanes, run), element) for at, run in runs])

    if (is_regular or pieces) and is_padded(address, spread):
        return f.freeze(for_everyone())
    if not (is_regular or pieces or op in frame.busiest):
        return _load_in_turn(lanes, op)
    # A mask has one bit for an element, so lanes that share one cannot be masked.
    apart = len(pieces[0].lanes) if pieces and all(x.is_separate for x in pieces) else 0
    masks = can_mask(lanes, apart if pieces else length, size)
    may_read_all = spread.group == lanes.width and lanes.active is not lanes.everyone
    result = f.variable(literal(element, 0, lanes.width))
    by_fullness(
        lanes,
        lambda: f.store(result, f.freeze(for_everyone()) if may_read_all else for_everyone()),
        lambda: f.store(result, masked() if masks else _load_in_turn(lanes, op)),
        as_fast=masks and not pieces and (frame.processor.has_masks or not frame.is_hot),
        harmless=(lambda: _is_in_one_page(lanes, op)) if may_read_all else None,
    )
    return f.load(element, result, lanes.width)


def _is_in_one_page(lanes: Lanes, op: Op) -> Operand:
    """Some lane is active, so that page can be read, even where it lies outside the array."""
    f, offsets = lanes.f, lanes.spreads[op.operands[0]].offsets
    lowest = lanes.scalar(op.operands[0], offsets.index(min(offsets)))
    highest = f.binary("add", lowest, max(offsets) - min(offsets) + op.result.type.size - 1)
    return f.compare("ult", f.binary("xor", lowest, highest), _SMALLEST_PAGE)


def _load_each(lanes: Lanes, op: Op) -> Operand:
    f, pick, element = lanes.f, lanes.picker(op.operands[0]), element_of(op.result.type)
    return f.pack([f.load(element, f.pointer(pick(i64(lane)))) for lane in range(lanes.width)])


def _load_runs(lanes: Lanes, op: Op, length: int) -> Operand:
    """Loads each distinct run once, and deals the elements out to the lanes."""
    f, address, element = lanes.f, op.operands[0], element_of(op.result.type)
    spread, invariant = lanes.spreads[address], lanes.frame.is_invariant(op)
    places: dict[tuple[int, int], int] = {}
    loaded: list[Operand] = []
    order: list[int] = []
    for first in range(0, lanes.width, length):
        place = places.setdefault((first // spread.group, spread.offsets[first]), len(places))
        if place == len(loaded):
            pointer = pointer_in(lanes, address, first)
            loaded.append(f.load(element, pointer, length if length > 1 else 0, invariant))
        order += range(place * length, (place + 1) * length)
    if length > 1:
        return f.permute(f.concatenate(loaded), order)
    # Put so, a value that fills a register is a broadcast straight from memory.
    if (group := spread.flat_group()) > 1:
        return f.concatenate([f.splat(loaded[place], group) for place in order[::group]])
    return f.permute(f.pack(loaded), order)


def _load_piece_masked(lanes: Lanes, op: Op, piece: Piece) -> Operand:
    f, element = lanes.f, element_of(op.result.type)
    start = pointer_in(lanes, op.operands[0], piece.lowest)
    vectors = [
        f.masked_load(f.index(start, element, first), mask_of(lanes, owners), element)
        for first, owners in piece.lanes_by_place()
    ]
    return f.permute(f.concatenate(vectors), piece.places)


def _load_piece(lanes: Lanes, op: Op, piece: Piece) -> Operand:
    """Reads nothing before the first of the lanes' elements, or after the last."""
    f, element, span = lanes.f, element_of(op.result.type), max(piece.places) + 1
    start = pointer_in(lanes, op.operands[0], piece.lowest)
    length = min(1 << span.bit_length() - 1, len(piece.lanes))
    firsts = [min(first, span - length) for first in range(0, span, length)]
    vectors = [f.load(element, f.index(start, element, first), length) for first in firsts]
    order = [x // length * length + x - firsts[x // length] for x in piece.places]
    return f.permute(f.concatenate(vectors), order)

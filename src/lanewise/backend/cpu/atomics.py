"""Atomics, lane by lane. In scratch memory, which one thread owns, they are plain updates."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.backend.cpu.addresses import in_scratch
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.atomics import NATIVE_UPDATES, updated
from lanewise.backend.llvm.writer import Function, Operand, bits_of
from lanewise.ir.nodes import Op


def emit_atomic(lanes: Lanes, op: Op) -> None:
    f, kind, element = lanes.f, op.attribute, arithmetic.element_of(op.result.type)
    pick_address, *pickers = (lanes.picker(operand) for operand in op.operands)

    def plainly(pointer: Operand, lane: Operand) -> Operand:
        old = f.load(element, pointer)
        f.store(pointer, updated(f, kind, old, *(pick(lane) for pick in pickers)))
        return old

    def one_lane(lane: Operand) -> Operand:
        pointer = f.pointer(pick_address(lane))
        if in_scratch(op.operands[0]):
            return plainly(pointer, lane)
        if kind in NATIVE_UPDATES:
            return f.atomic(NATIVE_UPDATES[kind], pointer, pickers[0](lane))
        with _swapping(f, pointer, element) as copy:
            return plainly(copy, lane)

    is_crowded = lanes.width > 1 and lanes.spreads[op.operands[0]].uniform
    if is_crowded and op.result.type.kind == "float" and not in_scratch(op.operands[0]):
        # The lanes take their turns on a copy, so each sum is rounded as it would be in memory.
        with _swapping(f, f.pointer(lanes.scalar(op.operands[0])), element) as copy:
            lanes.bind(op.result, lanes.gather(element, lambda lane: plainly(copy, lane)))
    else:
        lanes.bind(op.result, lanes.gather(element, one_lane))


def emit_tally(lanes: Lanes, op: Op) -> None:
    pick_address, pick_value = map(lanes.picker, op.operands)
    tally = lanes.frame.tally(op.attribute, arithmetic.element_of(op.operands[1].type))
    with lanes.each_lane(briefly=True) as lane:
        tally.add(pick_address(lane), pick_value(lane))


@contextmanager
def _swapping(f: Function, pointer: Operand, element: str) -> Iterator[Operand]:
    """Repeats an update of a copy until it can be swapped in.

    An update that changes nothing only reads, so spinning on a lock leaves its line shared.
    """
    size = bits_of(element) // 8
    word = f"i{8 * size}"
    with f.loop() as done:
        seen = f.value(word, f"load atomic {word}, {pointer} seq_cst, align {size}")
        yield (copy := f.variable(seen))
        new = f.load(word, copy)
        f.jump_if(f.compare("eq", new, seen), done)
        outcome = f.value(f"{{{word}, i1}}", f"cmpxchg {pointer}, {seen}, {new} seq_cst seq_cst")
        f.jump_if(f.value("i1", f"extractvalue {outcome}, 1"), done)

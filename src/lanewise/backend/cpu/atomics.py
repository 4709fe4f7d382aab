"""Atomics, lane by lane. In scratch memory, which one thread owns, they are plain updates."""

from __future__ import annotations

from lanewise.backend.cpu.addresses import in_scratch
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.atomics import NATIVE_UPDATES, updated
from lanewise.backend.llvm.writer import Function, Operand, bits_of
from lanewise.ir.nodes import Op


def emit_atomic(lanes: Lanes, op: Op) -> None:
    f, kind, element = lanes.f, op.attribute, arithmetic.element_of(op.result.type)
    pickers = [lanes.picker(operand) for operand in op.operands]

    def one_lane(lane: Operand) -> Operand:
        address, *operands = (pick(lane) for pick in pickers)
        pointer = f.pointer(address)
        if in_scratch(op.operands[0]):
            old = f.load(element, pointer)
            f.store(pointer, updated(f, kind, old, *operands))
            return old
        if kind in NATIVE_UPDATES:
            return f.atomic(NATIVE_UPDATES[kind], pointer, *operands)
        return _by_swapping(f, kind, pointer, operands)

    lanes.bind(op.result, lanes.gather(element, one_lane))


def _by_swapping(f: Function, kind: str, pointer: Operand, operands: list[Operand]) -> Operand:
    """An update that changes nothing only reads, so spinning on a lock leaves its line shared."""
    element = operands[0].element
    size = bits_of(element) // 8
    word = f"i{8 * size}"
    with f.loop() as done:
        seen = f.value(word, f"load atomic {word}, {pointer} seq_cst, align {size}")
        old = f.cast("bitcast", seen, element)
        new = f.cast("bitcast", updated(f, kind, old, *operands), word)
        f.jump_if(f.compare("eq", new, seen), done)
        outcome = f.value(f"{{{word}, i1}}", f"cmpxchg {pointer}, {seen}, {new} seq_cst seq_cst")
        f.jump_if(f.value("i1", f"extractvalue {outcome}, 1"), done)
    return old

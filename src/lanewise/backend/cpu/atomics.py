"""Atomics, lane by lane. In scratch memory, which one thread owns, they are plain updates."""

from __future__ import annotations

from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.cpu.memory import in_scratch
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.writer import Function, Operand, bits_of
from lanewise.ir import ops
from lanewise.ir.nodes import Op

_NATIVE = {
    **{name: name for name in ("add", "and", "or", "xor", "min", "max", "umin", "umax", "fadd")},
    "exchange": "xchg",
}


def emit_atomic(lanes: Lanes, op: Op) -> None:
    f, kind, element = lanes.f, op.attribute, arithmetic.element_of(op.result.type)
    pickers = [lanes.picker(operand) for operand in op.operands]

    def one_lane(lane: Operand) -> Operand:
        address, *operands = (pick(lane) for pick in pickers)
        pointer = f.pointer(address)
        if in_scratch(op.operands[0]):
            old = f.load(element, pointer)
            f.store(pointer, _updated(f, kind, old, *operands))
            return old
        if kind in _NATIVE:
            return f.atomic(_NATIVE[kind], pointer, *operands)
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
        new = f.cast("bitcast", _updated(f, kind, old, *operands), word)
        f.jump_if(f.compare("eq", new, seen), done)
        outcome = f.value(f"{{{word}, i1}}", f"cmpxchg {pointer}, {seen}, {new} seq_cst seq_cst")
        f.jump_if(f.value("i1", f"extractvalue {outcome}, 1"), done)
    return old


def _updated(f: Function, kind: str, old: Operand, *operands: Operand) -> Operand:
    given = operands[0]
    match kind:
        case "exchange":
            return given
        case "cas":
            return f.select(
                f.compare("oeq" if _is_float(old) else "eq", old, given), operands[1], old
            )
        case "inc":
            return f.select(f.compare("uge", old, given), old.like(0), f.binary("add", old, 1))
        case "dec":
            lower = f.binary("sub", old, 1)
            return f.select(f.compare("uge", lower, given), given, lower)
        case "fless" | "fgreater":
            return f.select(f.compare("olt" if kind == "fless" else "ogt", given, old), given, old)
    return arithmetic.emit(f, ops.OPCODES[kind], [old, given])


def _is_float(operand: Operand) -> bool:
    return not operand.element.startswith("i")

"""What each atomic update makes of the old value."""

from __future__ import annotations

from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.writer import Function, Operand
from lanewise.ir import ops

NATIVE_UPDATES = {
    **{name: name for name in ("add", "and", "or", "xor", "min", "max", "umin", "umax", "fadd")},
    "exchange": "xchg",
}
"""The name of each update that is one `atomicrmw` on every target."""


def updated(f: Function, kind: str, old: Operand, *operands: Operand) -> Operand:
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

"""Recognises the choice by which Python counts a negative index from the end."""

from __future__ import annotations

from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value


def sign_tested(op: Op) -> Value | None:
    """The `x` of an op `x < 0 ? a : b`."""
    sides = op.operands[0].made_by(ops.LT) if op.opcode is ops.SELECT else ()
    return sides[0] if sides and sides[1].number == 0 else None


def unwrapped(index: Value) -> tuple[Value, Value | None]:
    """The index as it was written, and the test that it is negative."""
    if index.op and (plain := sign_tested(index.op)) and plain is index.op.operands[2]:
        return plain, index.op.operands[0]
    return index, None

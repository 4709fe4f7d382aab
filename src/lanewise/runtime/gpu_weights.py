"""The work of a PTX instruction: what it costs a warp to run it once, in simple operations."""

from __future__ import annotations

from enum import Enum

from lanewise.frontend.ptx.syntax import TYPES, Address, Immediate, Instruction


class Cost(Enum):
    """The classes of instruction, each with its weight."""

    FREE = "free", 0
    SIMPLE = "simple", 1
    WIDE_INTEGER = "64-bit integer", 2
    FLOAT64 = "float64", 2
    SHARED = "shared access", 2
    CONSTANT = "constant access", 2
    GLOBAL = "global access", 4
    LOCAL = "local access", 4
    CONSTANT_DIVISION = "division by a constant", 4
    FLOAT_DIVISION = "float division or root", 8
    FLOAT64_DIVISION = "float64 division or root", 8
    DIVISION = "integer division", 20
    WIDE_DIVISION = "64-bit integer division", 70

    def __init__(self, label: str, weight: int) -> None:
        self.label, self.weight = label, weight


_SPACES = {
    "param": Cost.FREE,
    "shared": Cost.SHARED,
    "const": Cost.CONSTANT,
    "local": Cost.LOCAL,
    "global": Cost.GLOBAL,
    "generic": Cost.GLOBAL,
}
_ROUNDINGS = frozenset({"rn", "rz", "rm", "rp"})


def is_atomic(instruction: Instruction) -> bool:
    return instruction.opcode in ("atom", "red")


def is_access(instruction: Instruction) -> bool:
    return instruction.opcode in ("ld", "ldu", "st") or is_atomic(instruction)


def is_integer(instruction: Instruction) -> bool:
    return all(TYPES[x].is_integer for x in instruction.modifiers if x in TYPES)


def space_of(access: Instruction) -> str:
    named = (modifier.partition("::")[0] for modifier in access.modifiers)
    return next((space for space in named if space in _SPACES), "generic")


def address_of(access: Instruction) -> Address:
    return next(operand for operand in access.operands if isinstance(operand, Address))


def cost_of(instruction: Instruction) -> Cost:
    """An atomic has the cost of an access. Its lanes take turns, which the counters allow for."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode in ("mov", "cvta", "ret"):
        return Cost.FREE
    if is_access(instruction):
        return _SPACES[space_of(instruction)]
    # A conversion is as wide as its operand.
    is_wide = next((TYPES[x].bits == 64 for x in reversed(modifiers) if x in TYPES), False)
    if opcode in ("div", "rem") and is_integer(instruction):
        if isinstance(instruction.operands[-1], Immediate):
            return Cost.CONSTANT_DIVISION
        return Cost.WIDE_DIVISION if is_wide else Cost.DIVISION
    if opcode in ("div", "sqrt", "rcp") and not _ROUNDINGS.isdisjoint(modifiers):
        return Cost.FLOAT64_DIVISION if is_wide else Cost.FLOAT_DIVISION
    if is_wide:
        return Cost.FLOAT64 if "f64" in modifiers else Cost.WIDE_INTEGER
    return Cost.SIMPLE

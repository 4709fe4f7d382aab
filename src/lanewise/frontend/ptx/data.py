"""The initial bytes of a variable."""

from __future__ import annotations

import struct
from collections.abc import Callable

from lanewise.errors import CompileError
from lanewise.frontend.ptx import names
from lanewise.frontend.ptx.syntax import (
    Address,
    Generic,
    Group,
    Immediate,
    Operand,
    Symbol,
    Variable,
    leaves,
)

_FLOAT_FORMATS = {32: "<f", 64: "<d"}


def holds_addresses(variable: Variable) -> bool:
    return any(isinstance(x, Variable) for operand in variable.initial for x in leaves(operand))


def constant_bytes(variable: Variable) -> bytes | None:
    """The contents of a string or table that the compiler made, which can be part of the code."""
    is_plain = all(isinstance(operand, Immediate) for operand in variable.initial)
    if (
        names.is_from_source(variable.name)
        or variable.space not in ("global", "const")
        or not is_plain
    ):
        return None
    return initial_bytes(variable, lambda _: 0).ljust(variable.size, b"\0")


def initial_bytes(variable: Variable, address_of: Callable[[Variable | Symbol], int]) -> bytes:
    """Those that the initializer gives. The rest are zero."""
    element = variable.element

    def number(operand: Operand) -> int:
        match operand:
            case Immediate(int(bits), width) if width in (0, element.bits) and (
                width or element.ir.kind == "int"
            ):
                return bits
            case Immediate(value, width) if element.bits in _FLOAT_FORMATS:
                if width:
                    (value,) = struct.unpack(
                        _FLOAT_FORMATS[width], int(value).to_bytes(width // 8, "little")
                    )
                return int.from_bytes(struct.pack(_FLOAT_FORMATS[element.bits], value), "little")
            case Variable() | Symbol():
                return address_of(operand)
            case Generic(inner):
                return number(inner)
            case Address(inner, offset):
                return number(inner) + offset
            case Group((Immediate(int(mask)), inner)) if mask:
                return (number(inner) & mask) // (mask & -mask)
        raise OverflowError

    try:
        numbers = [number(operand) % (1 << element.bits) for operand in variable.initial]
    except (OverflowError, KeyError, ValueError):
        problem = f"malformed PTX: `{variable.name}` cannot start with these values"
        raise CompileError(problem, "", variable.location) from None
    return b"".join(x.to_bytes(element.size, "little") for x in numbers)

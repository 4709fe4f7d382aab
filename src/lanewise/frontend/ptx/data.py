"""The initial bytes of a variable."""

from __future__ import annotations

import hashlib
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

_FUNCTIONS = 0x7B << 56
_FLOAT_FORMATS = {32: "<f", 64: "<d"}


def holds_addresses(variable: Variable) -> bool:
    return any(isinstance(x, Variable) for operand in variable.initial for x in leaves(operand))


def is_compilers_own(variable: Variable) -> bool:
    """Whether it is a string or a table that can be part of the code."""
    return not names.is_from_source(variable.name) and not holds_addresses(variable)


def function_address(name: str) -> int:
    """Code has no address here, so a function stands for a number that its name decides."""
    digest = hashlib.blake2b(names.demangled(name).encode(), digest_size=5).digest()
    return _FUNCTIONS + 16 * int.from_bytes(digest, "little")


def initial_bytes(variable: Variable, address_of: Callable[[Variable], int] = lambda _: 0) -> bytes:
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
            case Variable():
                return address_of(operand)
            case Symbol(name):
                return function_address(name)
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

"""A parsed PTX module. Names are resolved, so a register that shadows another is its own object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lanewise.errors import Location
from lanewise.ir.types import BOOL, F32, F64, Type, integer


class PtxType(NamedTuple):
    name: str
    bits: int

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def signed(self) -> bool:
        return self.name[0] == "s"

    @property
    def is_integer(self) -> bool:
        return self.name[0] in "sub" and self.name[1] != "f"

    @property
    def ir(self) -> Type:
        """The IR has two floating-point types. Any other is held as its bits."""
        return _IR_TYPES.get(self.name) or integer(min(self.bits, 64))


_IR_TYPES = {"pred": BOOL, "f32": F32, "f64": F64}
_WIDTHS = {
    **{f"{kind}{bits}": bits for kind in "sub" for bits in (8, 16, 32, 64)},
    "pred": 1,
    "f16": 16,
    "bf16": 16,
    "f16x2": 32,
    "bf16x2": 32,
    "tf32": 32,
    "f32": 32,
    "f64": 64,
}
TYPES = {name: PtxType(name, bits) for name, bits in _WIDTHS.items()}
VECTORS = {"v2": 2, "v4": 4, "v8": 8}
PLAIN_TYPES = [name for name, type in TYPES.items() if type.is_integer or name in ("f32", "f64")]
PRED, B32, B64, U32 = (TYPES[n] for n in ("pred", "b32", "b64", "u32"))


@dataclass(eq=False, slots=True)
class Register:
    name: str
    type: PtxType


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    space: str
    element: PtxType
    count: int | None
    """The number of elements, or None for `name[]`."""
    alignment: int
    is_array: bool
    location: Location
    initial: list[Operand] = field(default_factory=list)
    """The first elements. The rest are zero."""

    @property
    def size(self) -> int:
        return self.element.size * (self.count or 0)


@dataclass(eq=False, slots=True)
class Label:
    name: str


class Immediate(NamedTuple):
    number: int | float
    float_bits: int = 0
    """32 or 64 if the number is the bits of a float, as in `0f3F800000`."""


class Symbol(NamedTuple):
    """A special register, a function, or the sink `_`."""

    name: str


class Negated(NamedTuple):
    predicate: Operand


class Group(NamedTuple):
    """`{a, b}`, `(a, b)`, `[a, b]` or `a|b`."""

    items: tuple[Operand, ...]
    brackets: str = "{}"


class Address(NamedTuple):
    """`[base+offset]`, or the same as a value, with no brackets."""

    base: Operand
    offset: int
    in_brackets: bool = False


class Generic(NamedTuple):
    """`generic(variable)`, in an initializer."""

    variable: Operand


Operand = Register | Variable | Label | Immediate | Symbol | Negated | Group | Address | Generic

_NO_DESTINATION = {"bar", "barrier", "bra", "brx", "nanosleep", "pmevent", "stackrestore"}


@dataclass(eq=False, slots=True)
class Instruction:
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    location: Location
    """The user's own line, or else the line of the PTX."""
    guard: Operand | None = None
    text: str = ""
    in_library: bool = False
    """It comes from a header that is not the user's, so its caller's line says more."""

    @property
    def name(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @property
    def has_destination(self) -> bool:
        """Whether it writes its first operand."""
        if not self.operands or isinstance(self.operands[0], Address):
            return False
        if self.opcode == "call":
            return isinstance(self.operands[0], Group)
        return self.opcode not in _NO_DESTINATION or "red" in self.modifiers

    def reads(self) -> list[Register]:
        first = self.has_destination and not self.accumulates
        return _registers((self.guard, *self.operands[first:]))

    def writes(self) -> list[Register]:
        return _registers(self.operands[: self.has_destination])

    @property
    def accumulates(self) -> bool:
        """Whether it reads its destination too."""
        return self.opcode == "wgmma"

    def results_and_arguments(self) -> tuple[tuple[Operand, ...], tuple[Operand, ...]]:
        """Of a call."""
        first = int(self.has_destination)
        lists = self.operands[:first], self.operands[first + 1 : first + 2]
        results, arguments = (x[0].items if x and isinstance(x[0], Group) else () for x in lists)
        return results, arguments

    @property
    def callee(self) -> str | None:
        """The name of the function, if this is a direct call."""
        if self.opcode != "call":
            return None
        return next((x.name for x in self.operands[:2] if isinstance(x, Symbol)), None)


@dataclass(eq=False)
class Function:
    name: str
    is_kernel: bool
    results: list[Variable | Register]
    parameters: list[Variable | Register]
    location: Location
    body: list[Instruction | Label] | None = None
    """None if the function is only declared."""
    directives: dict[str, list[int]] = field(default_factory=dict)
    """Such as `maxntid`."""
    branch_targets: dict[Label, tuple[Operand, ...]] = field(default_factory=dict)

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [item for item in self.body or () if isinstance(item, Instruction)]

    @cached_property
    def calls(self) -> list[Instruction]:
        return [x for x in self.instructions if x.opcode == "call"]

    @property
    def variables(self) -> list[Variable]:
        """Those that its own instructions name."""
        operands = (x for i in self.instructions for x in i.operands if type(x) is not Register)
        named = (x for operand in operands for x in leaves(operand) if isinstance(x, Variable))
        return list(dict.fromkeys(named))


@dataclass(eq=False)
class Module:
    functions: dict[str, Function] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    """Those outside any function."""

    @property
    def kernels(self) -> dict[str, Function]:
        return {name: f for name, f in self.functions.items() if f.is_kernel and f.body is not None}

    @cached_property
    def is_hip(self) -> bool:
        """A HIP warp is as wide as the machine's. Any other has 32 lanes, whatever it runs on."""
        return any(variable.name == "__lanewise_hip" for variable in self.variables)


def _registers(operands: Iterable[Operand | None]) -> list[Register]:
    found: list[Register] = []
    for operand in operands:
        if type(operand) is Register:
            found.append(operand)
        elif operand is not None and type(operand) is not Immediate:
            found += [x for x in leaves(operand) if type(x) is Register]
    return found


def leaves(operand: Operand) -> Iterator[Operand]:
    """The names and numbers within an operand."""
    if isinstance(operand, Group):
        for item in operand.items:
            yield from leaves(item)
    elif isinstance(operand, Address | Negated | Generic):
        yield from leaves(operand[0])
    else:
        yield operand

"""How a family of instructions is written: a handler for each opcode, which is given a `Step`.

    @handles("neg")
    def _negate(s: Step) -> None:
        type = s.type()
        s.write(0, s.op(ops.SUB, 0, s.read(1, type)))

A handler takes each modifier that it understands. One that is left over makes the instruction
unmodelled, and so does an operand that is left unread: nothing is ever ignored by accident.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.accesses import NOTHING, Access
from lanewise.frontend.ptx.data import function_address
from lanewise.frontend.ptx.machine import Machine
from lanewise.frontend.ptx.special_registers import is_special, special_register
from lanewise.frontend.ptx.syntax import (
    TYPES,
    Address,
    Group,
    Immediate,
    Instruction,
    Negated,
    Operand,
    PtxType,
    Register,
    Symbol,
    Variable,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Region, Value, constant, undefined
from lanewise.ir.ops import Opcode, Vouched
from lanewise.ir.types import BOOL, F32, F64, I32, I64, SCALARS, Type, integer

Handler = Callable[["Step"], None]
Claim = Callable[[Instruction], bool]

_HANDLERS: dict[str, list[tuple[Claim | None, Handler]]] = defaultdict(list)
_SPACES = {
    **{space: space for space in ("global", "shared", "local", "const", "param")},
    "shared::cta": "shared",
    "param::entry": "param",
    "param::func": "param",
}


def handles(*opcodes: str, when: Claim | None = None) -> Callable[[Handler], Handler]:
    """A handler whose `when` holds comes before the opcode's handler that has none."""

    def register(handler: Handler) -> Handler:
        for opcode in opcodes:
            handlers = _HANDLERS[opcode]
            handlers.insert(0 if when else len(handlers), (when, handler))
        return handler

    return register


def having(*modifiers: str) -> Claim:
    """Claims the instructions that have any of these modifiers."""
    wanted = frozenset(modifiers)
    return lambda instruction: not wanted.isdisjoint(instruction.modifiers)


class Unmodelled(CompileError):
    """The instruction may be valid, but no handler knows what it does."""


def execute(step: Step) -> None:
    """Emits the instruction as if it had no guard."""
    instruction = step.instruction
    for claims, handler in _HANDLERS.get(instruction.opcode, ()):
        if claims is None or claims(instruction):
            handler(step)
            if not step.modifiers and len(step.seen) == len(instruction.operands):
                return
            break
    raise step.unmodelled()


class Step:
    """One instruction being translated. An operand is given as itself, or by its position."""

    def __init__(self, machine: Machine, instruction: Instruction) -> None:
        self.machine = machine
        self.builder = machine.builder
        self.instruction = instruction
        self.opcode = instruction.opcode
        self.modifiers = list(instruction.modifiers)
        """Those not yet taken."""
        self.seen: set[int] = set()
        self._overwritten: list[tuple[Register, Value | None]] = []

    # Errors

    def unmodelled(self, what: str = "") -> CompileError:
        remedy = f"Write this part of the kernel without `{self._text()}`"
        what = what or f"instruction `{self.instruction.name}`"
        return Unmodelled(
            f"the PTX {what} is not supported for the target {self.machine.target}",
            f"{remedy}." if self.machine.is_nvidia else f"{remedy}, or compile it for NVIDIA.",
            self.builder.location,
        )

    def malformed(self, problem: str) -> CompileError:
        message = f"malformed PTX: {problem}, in `{self._text()}`"
        return CompileError(message, "", self.builder.location)

    def _text(self) -> str:
        return " ".join(self.instruction.text.split())

    # Modifiers

    def take(self, *choices: str) -> str | None:
        """Takes the first modifier that is one of these."""
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def need(self, *choices: str) -> str:
        if taken := self.take(*choices):
            return taken
        raise self.unmodelled()

    def type(self, *choices: str) -> PtxType:
        """Takes the first type; with choices, the first of those."""
        return TYPES[self.need(*choices or TYPES)]

    def space(self) -> str:
        """Takes the state space, which is `generic` if there is none."""
        return _SPACES.get(self.take(*_SPACES) or "", "generic")

    # Operands

    @property
    def count(self) -> int:
        return len(self.instruction.operands)

    def operand(self, which: int | Operand) -> Operand:
        if not isinstance(which, int):
            return which
        if which >= self.count:
            raise self.malformed("an operand is missing")
        self.seen.add(which)
        return self.instruction.operands[which]

    def items(self, which: int | Operand, count: int | None = None) -> Sequence[Operand]:
        """The parts of `{a, b}` or `a|b`. Any other operand is its only part."""
        operand = self.operand(which)
        items = operand.items if isinstance(operand, Group) else (operand,)
        if count not in (None, len(items)) or not items:
            raise self.malformed(f"expected {count or 'some'} values, but found {len(items)}")
        return items

    def literal(self, which: int | Operand) -> int:
        """An operand that must be a constant."""
        number = self.read(which, I32).number
        if number is None:
            raise self.unmodelled()
        return int(number)

    def read(self, which: int | Operand, type: PtxType | Type) -> Value:
        """The operand's bits as that type. A wider register gives its low bits."""
        wanted = type if isinstance(type, Type) else type.ir
        operand = self.operand(which)
        if isinstance(operand, Immediate):
            return self._immediate(operand, wanted)
        value = self._value(operand)
        if (value.type is BOOL) != (wanted is BOOL):
            raise self.malformed("a predicate stands for a number, or a number for a predicate")
        return self.machine.convert(value, wanted)

    def read_as_is(self, which: int | Operand) -> Value:
        """The operand at its own width, and as the type that it was last written with."""
        operand = self.operand(which)
        if isinstance(operand, Immediate):
            return self._immediate(operand, integer(operand.float_bits or 64))
        return self._value(operand)

    def _value(self, operand: Operand) -> Value:
        match operand:
            case Register():
                return self.machine.values.get(operand) or undefined(self.held(operand))
            case Variable():
                return self.machine.address_of(operand)
            case Negated(predicate):
                return self.op(ops.NOT, self.read(predicate, BOOL))
            case Address(Variable() | Register() as base, offset, False):
                return self.op(ops.ADD, self.read(base, I64), offset)
            case Symbol(name):
                if value := special_register(self.machine, name):
                    return value
                if name in self.machine.module.functions:
                    return constant(I64, function_address(name))
                if is_special(name):
                    raise self.unmodelled(f"special register `{name}`")
                raise self.malformed(f"`{name}` is not declared")
        raise self.malformed("an operand is of the wrong kind")

    def held(self, register: Register) -> Type:
        if register.type.bits > 64:
            raise self.unmodelled()
        return register.type.ir

    def _immediate(self, immediate: Immediate, wanted: Type) -> Value:
        number, bits = immediate
        if bits == wanted.bits or (bits and wanted.kind == "int"):
            return self.machine.convert(constant(integer(bits), number), wanted)
        if bits:
            (number,) = struct.unpack(
                "<f" if bits == 32 else "<d", int(number).to_bytes(bits // 8, "little")
            )
        if isinstance(number, float) and wanted.kind == "int":
            if wanted.bits < 32:
                raise self.malformed("a floating-point constant stands for an integer")
            return self.machine.convert(constant(F32 if wanted is I32 else F64, number), wanted)
        return constant(wanted, bool(number) if wanted is BOOL else number)

    def write(self, which: int | Operand, value: Value, signed: bool = False) -> None:
        """A wider register is filled with zeros, or with the sign."""
        register = self.operand(which)
        if register == Symbol("_"):
            return
        if not isinstance(register, Register):
            raise self.malformed("the destination is not a declared register")
        held = self.held(register)
        if (value.type is BOOL) != (held is BOOL) or held.bits < value.type.bits:
            raise self.malformed(f"`{register.name}` has the wrong type")
        if held.bits > value.type.bits:
            value = self.machine.convert(value, held, signed)
        self._overwritten.append((register, self.machine.values.get(register)))
        self.machine.assign(register, value)

    def undo_writes(self) -> None:
        for register, before in reversed(self._overwritten):
            self.machine.assign(register, before or undefined(register.type.ir))

    # Emission

    def op(
        self,
        opcode: Opcode,
        *operands: Value | float,
        type: Type | None = None,
        attribute: Any = None,
    ) -> Value:
        """Emits an op. A Python number takes the type that the op's signature implies."""
        values = [x for x in operands if isinstance(x, Value)]
        if len(values) < len(operands):
            letters = list(zip(opcode.operands, operands, strict=True))
            types = SCALARS | {letter: x.type for letter, x in letters if isinstance(x, Value)}
            values = [
                x if isinstance(x, Value) else constant(types[letter], x) for letter, x in letters
            ]
        return self.builder.value(opcode, *values, type=type, attribute=attribute)

    def convert(self, value: Value, to: Type, signed: bool = False) -> Value:
        """The same bits as another type: cut off, or extended, where the widths differ."""
        return self.machine.convert(value, to, signed)

    def pack(self, parts: Sequence[Value]) -> Value:
        """One integer of the parts' bits, lowest first."""
        whole = integer(sum(part.type.bits for part in parts))
        packed, shift = self.convert(parts[0], whole), parts[0].type.bits
        for part in parts[1:]:
            packed = self.op(ops.OR, packed, self.op(ops.SHL, self.convert(part, whole), shift))
            shift += part.type.bits
        return packed

    def unpack(self, value: Value, part: Type) -> list[Value]:
        """The value's bits as several of a narrower type, lowest first."""
        bits = self.convert(value, integer(value.type.bits))
        shifts = range(0, value.type.bits, part.bits)
        return [self.convert(self.op(ops.LSHR, bits, n) if n else bits, part) for n in shifts]

    def choose(
        self,
        condition: Value,
        then: Callable[[], Sequence[Value]],
        otherwise: Callable[[], Sequence[Value]],
    ) -> list[Value]:
        """An `if`. Its arms give values, and must write no register."""
        arms = []
        for arm in then, otherwise:
            with self.builder.inside(Region()) as region:
                self.builder.effect(ops.YIELD, *arm())
            arms.append(region)
        return self.builder.branch(condition, *arms)

    # Memory. An address is an integer of 32 or 64 bits, and each access is checked later.

    def address(self, which: int | Operand) -> Value:
        """The address that `[base+offset]` stands for."""
        operand = self.operand(which)
        if not isinstance(operand, Address) or not operand.in_brackets:
            raise self.malformed("expected an address in brackets")
        narrow = isinstance(operand.base, Register) and operand.base.type.bits <= 32
        base = self.read(operand.base, I32 if narrow else I64)
        return self.op(ops.ADD, base, operand.offset) if operand.offset else base

    def load(
        self, space: str, address: Value, type: Type, count: int = 1, vouched: Vouched = NOTHING
    ) -> list[Value]:
        """Reads `count` consecutive elements."""
        access = Access(space, vouched=vouched)
        return self.builder.append(accesses.LOAD, [address], [type] * count, access).results

    def store(self, space: str, address: Value, *values: Value, vouched: Vouched = NOTHING) -> None:
        """Writes consecutive elements of one type."""
        access = Access(space, vouched=vouched)
        self.builder.effect(accesses.STORE, address, *values, attribute=access)

    def atomic(self, space: str, address: Value, update: str, *operands: Value) -> Value:
        """Applies one of `ops.ATOMIC_UPDATES`, and gives the old value."""
        given, type = [address, *operands], operands[0].type
        return self.builder.append(accesses.ATOMIC, given, [type], Access(space, update)).result

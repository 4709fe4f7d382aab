"""`printf`. Its format is read at compile time, and its arguments from their buffer."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lanewise.errors import CompileError
from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.data import initial_bytes, is_compilers_own
from lanewise.frontend.ptx.step import Step
from lanewise.frontend.ptx.syntax import B64, Variable
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import F64, I8, I16, I32, I64, Type

MAX_STRING_BYTES = 256
"""`%s` cuts off a longer string."""

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\d{1,4}|\*)?(?:\.(?P<precision>\*|\d{0,4}))?"
    r"(?P<size>hh|ll|[hlzjt])?(?P<kind>[diuoxXcspeEfFgGaA%])"
)
_MAX_WIDTH = 9999
_SIZES = {None: I32, "hh": I8, "h": I16}


def strings_at(address: Value) -> dict[Variable, str]:
    """The string constants that an address may be the start of."""
    found, seen, pending = {}, {address}, [address]
    while pending:
        value = pending.pop()
        if (op := value.op) is None:
            continue
        sources: list[Value] = []
        if op.opcode is accesses.ADDRESS and op.attribute.element.bits == 8:
            text = initial_bytes(op.attribute).partition(b"\0")[0]
            found[op.attribute] = text.decode(errors="replace")
        elif op.opcode is ops.IF:
            sources = [arm.yielded[op.results.index(value)] for arm in op.regions]
        elif op.opcode is ops.SELECT:
            sources = op.operands[1:]
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return found


def print_formatted(s: Step, format: Value, buffer: Value) -> Value:
    """Gives the number of arguments, as the driver's `printf` does."""

    def among(candidates: list[tuple[Variable, str]]) -> list[Value]:
        (variable, text), *others = candidates
        if not others:
            return [_Printer(s, buffer).run(text)]
        is_this = s.op(ops.EQ, format, s.machine.address_of(variable))
        return s.choose(is_this, lambda: among(candidates[:1]), lambda: among(others))

    if candidates := list(strings_at(format).items()):
        return among(candidates)[0]
    problem = "the format of this `printf` is only known at run time"
    raise CompileError(problem, "Pass a string literal.", s.builder.location)


def _place_of(address: Value) -> tuple[Variable | Value, int]:
    """A variable or an unknown address, and an offset from it."""
    offset = 0
    while (terms := address.made_by(ops.ADD)) and terms[1].number is not None:
        address, offset = terms[0], offset + terms[1].number
    op = address.op
    return op.attribute if op and op.opcode is accesses.ADDRESS else address, offset


def _just_stored(region: Region, address: Value, type: Type) -> Value | None:
    """What the stores that fill a buffer put there, which may show a string to be constant."""
    base, wanted = _place_of(address)
    for op in reversed(region.ops):
        if op.opcode is accesses.STORE:
            (other, start), values = _place_of(op.operands[0]), op.operands[1:]
            size = values[0].type.size
            if other is not base:
                return None
            if start < wanted + type.size and wanted < start + size * len(values):
                number, excess = divmod(wanted - start, size)
                return None if excess or size != type.size else values[number]
        elif op.has(Trait.WRITES | Trait.ORDERS):
            break
    return None


class _Printer:
    def __init__(self, s: Step, buffer: Value) -> None:
        self.s, self.buffer = s, buffer
        self.offset = self.count = 0
        self.pieces = [""]
        self.operands: list[Value] = []

    def run(self, format: str) -> Value:
        done = 0
        for match in _CONVERSION.finditer(format):
            self.pieces[-1] += format[done : match.start()]
            self.convert(match)
            done = match.end()
        self.pieces[-1] += format[done:]
        self.s.builder.effect(ops.PRINT, *self.operands, attribute=tuple(self.pieces))
        return constant(I32, self.count)

    def argument(self, type: Type) -> Value:
        start = -(-self.offset // type.size) * type.size
        self.offset, self.count = start + type.size, self.count + 1
        address = self.s.op(ops.ADD, self.buffer, start)
        stored = _just_stored(self.s.builder.region, address, type)
        return self.s.convert(stored, type) if stored else self.s.load("generic", address, type)[0]

    def add(self, style: str, value: Value) -> None:
        self.pieces += [style, ""]
        self.operands.append(value)

    def convert(self, match: re.Match[str]) -> None:
        s, (flags, width, precision, size, kind) = self.s, match.groups()
        room = self.argument(I32) if width == "*" else constant(I32, int(width or 0))
        digits = self.argument(I32).number if precision == "*" else int(precision or 0)
        if kind in "aA" or digits is None or (room.number is None and kind not in "cs"):
            problem = f"`printf` does not support `{match[0]}` here"
            remedy = "Use a decimal format, with its width and precision written out."
            raise CompileError(problem, remedy, s.builder.location)
        is_limited = precision is not None and digits >= 0
        least = max(min(room.number or 0, _MAX_WIDTH), -_MAX_WIDTH)
        layout = f"%{flags}{least or ''}" + f".{min(digits, _MAX_WIDTH)}" * is_limited
        if kind == "%":
            self.pieces[-1] += "%"
        elif kind in "eEfFgG":
            self.add(layout + kind, self.argument(F64))
        elif kind == "p":
            self.add(f"%#{layout[1:]}x", self.argument(I64))
        elif kind in "cs":
            parts, length = (
                self.string(digits if is_limited else None) if kind == "s" else self.character()
            )
            room = s.convert(room, I64, signed=True)
            if "-" in flags:
                room = s.op(ops.MIN, room, s.op(ops.SUB, 0, room))
            self.pad(s.op(ops.SUB, room, length) if width and "-" not in flags else None)
            for part in parts:
                if isinstance(part, str):
                    self.pieces[-1] += part
                else:
                    self.add("bytes", part)
            pads_after = "-" in flags or room.number is None or room.number < 0
            self.pad(s.op(ops.SUB, s.op(ops.SUB, 0, room), length) if pads_after else None)
        else:
            type = _SIZES.get(size, I64)
            number = s.convert(self.argument(I64 if type is I64 else I32), type)
            self.add(layout + kind, s.convert(number, I64, signed=kind in "di"))

    def pad(self, spaces: Value | None) -> None:
        if spaces and spaces.number is None:
            self.add("spaces", self.s.op(ops.MIN, self.s.op(ops.MAX, spaces, 0), _MAX_WIDTH))
        elif spaces:
            self.pieces[-1] += " " * min(spaces.number, _MAX_WIDTH)

    def character(self) -> tuple[Sequence[Value | str], Value]:
        return [self.s.convert(self.s.convert(self.argument(I32), I8), I64)], constant(I64, 1)

    def string(self, precision: int | None) -> tuple[Sequence[Value | str], Value]:
        """Its bytes, eight to a word, and its length. Lanes would mix between several prints."""
        s, builder, source = self.s, self.s.builder, self.argument(I64)
        variable, offset = _place_of(source)
        if isinstance(variable, Variable) and is_compilers_own(variable):
            text = initial_bytes(variable)[offset:].partition(b"\0")[0][:precision]
            return [text.decode(errors="replace")], constant(I64, len(text))
        limit = MAX_STRING_BYTES if precision is None else min(precision, MAX_STRING_BYTES)
        zeros = [constant(I64, 0)] * (limit // 8 + 1)
        copy = s.machine.address_of(
            Variable("%s", "local", B64, len(zeros), 8, True, builder.location)
        )
        s.store("local", copy, *zeros)
        with builder.inside(loop_region(zeros[:1])) as body:
            at, length = body.arguments
            (byte,) = s.load("generic", s.op(ops.ADD, source, at), I8)
            builder.effect(ops.BREAK_IF, s.op(ops.EQ, byte, 0), length)
            s.store("local", s.op(ops.ADD, copy, at), byte)
            builder.effect(ops.YIELD, s.op(ops.ADD, length, 1))
        (length,) = builder.loop(constant(I64, limit), zeros[:1], body)
        return s.load("local", copy, I64, len(zeros)), length

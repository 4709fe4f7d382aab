"""Moves, and conversions among integers, float32, float64 and address spaces."""

from __future__ import annotations

from lanewise.frontend.ptx.accesses import WINDOW_BYTES, WINDOWS
from lanewise.frontend.ptx.instructions.floats import flushed, is_nan, saturated
from lanewise.frontend.ptx.instructions.integers import clamped
from lanewise.frontend.ptx.step import Step, handles
from lanewise.frontend.ptx.syntax import PLAIN_TYPES, VECTORS, Group, PtxType, Register
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import F64, I32, I64, integer

TO_WHOLE = {"rni": ops.RINT, "rzi": ops.FTRUNC, "rmi": ops.FLOOR, "rpi": ops.CEIL}


@handles("mov")
def _move(s: Step) -> None:
    count = VECTORS.get(s.take(*VECTORS) or "", 0)
    type, target, source = s.type(), s.operand(0), s.operand(1)
    if count:
        values = [s.read(item, type) for item in s.items(source, count)]
    elif isinstance(vector := target if isinstance(target, Group) else source, Group):
        if len(vector.items) not in (1, 2, 4) or type.bits < 8 * len(vector.items):
            raise s.malformed("these parts do not fit the type")
        part = integer(type.bits // len(vector.items))
        if vector is target:
            values = s.unpack(s.read(source, type), part)
        else:
            values = [s.pack([s.read(item, part) for item in vector.items])]
    elif isinstance(source, Register) and source.type.bits == type.bits:
        # Keeping the value's own type lets a product be fused after an untyped move.
        values = [s.read_as_is(source)]
    else:
        values = [s.read(source, type)]
    for register, value in zip(s.items(target, len(values)), values, strict=True):
        s.write(register, value)


def _limits(type: PtxType) -> tuple[int, int]:
    return (type.ir.lowest, type.ir.highest) if type.signed else (0, (1 << type.bits) - 1)


def _between_integers(s: Step, x: Value, source: PtxType, target: PtxType) -> Value:
    if s.take("sat"):
        (low, high), (least, most) = _limits(target), _limits(source)
        if low > least:
            x = s.op(ops.MAX, x, low)
        if high < most:
            x = s.op(ops.MIN if source.signed else ops.UMIN, x, high)
    return s.convert(x, target.ir, source.signed)


def to_integer(s: Step, x: Value, target: PtxType) -> Value:
    """Rounds a float as the instruction says, and saturates."""
    s.take("sat")
    rounding = s.need(*TO_WHOLE)
    whole = x if rounding == "rzi" else s.op(TO_WHOLE[rounding], x)
    result = s.op(ops.FTOSI if target.signed else ops.FTOUI, whole, type=target.ir)
    if x.type is F64 or target.bits == 64:
        return s.op(ops.SELECT, is_nan(s, x), target.ir.lowest, result)
    return result


@handles("cvt")
def _convert(s: Step) -> None:
    if s.take("pack"):
        _pack(s)
        return
    target, source, ftz = s.type(*PLAIN_TYPES), s.type(*PLAIN_TYPES), s.take("ftz")
    x = flushed(s, s.read(1, source), ftz)
    if target.is_integer:
        x = (
            _between_integers(s, x, source, target)
            if source.is_integer
            else to_integer(s, x, target)
        )
        s.write(0, x, target.signed)
        return
    if source.is_integer:
        x = s.op(ops.SITOF if source.signed else ops.UITOF, x, type=target.ir)
    elif source != target:
        x = flushed(s, s.op(ops.FCAST, x, type=target.ir), ftz)
    elif rounding := s.take(*TO_WHOLE):
        x = s.op(TO_WHOLE[rounding], x)
    s.take("rn")
    s.write(0, saturated(s, x) if s.take("sat") else x)


def _pack(s: Step) -> None:
    s.need("sat")
    name = s.need(*(f"{sign}{bits}" for sign in "su" for bits in (2, 4, 8, 16)))
    s.need("s32")
    bits = int(name[1:])
    low = -(1 << bits - 1) if name[0] == "s" else 0
    packed = s.read(3, I32) if s.take("b32") else constant(I32, 0)
    for position in 1, 2:
        part = clamped(s, s.read(position, I32), low, low + (1 << bits) - 1)
        packed = s.op(ops.OR, s.op(ops.SHL, packed, bits), s.op(ops.AND, part, (1 << bits) - 1))
    s.write(0, packed)


@handles("cvta")
def _convert_address(s: Step) -> None:
    combine, space = ops.SUB if s.take("to") else ops.ADD, s.space()
    address = s.read(1, s.type("u64"))
    s.write(0, s.op(combine, address, WINDOWS[space]) if space == "shared" else address)


@handles("isspacep")
def _is_in_space(s: Step) -> None:
    space, address = s.space(), s.read(1, I64)
    if space in WINDOWS:
        s.write(0, s.op(ops.ULT, s.op(ops.SUB, address, WINDOWS[space]), WINDOW_BYTES))
    elif space == "global":
        s.write(0, s.op(ops.ULT, address, min(WINDOWS.values())))
    else:
        raise s.unmodelled()

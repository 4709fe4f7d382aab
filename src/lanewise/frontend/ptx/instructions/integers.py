"""Integer arithmetic."""

from __future__ import annotations

from lanewise.frontend.ptx.machine import CARRY
from lanewise.frontend.ptx.step import Step, handles
from lanewise.frontend.ptx.syntax import PtxType
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import BOOL, I8, I16, I32, I64, integer

_TYPES = ("s16", "s32", "s64", "u16", "u32", "u64")


def _operands(s: Step, count: int) -> tuple[PtxType, list[Value]]:
    type = s.type(*_TYPES)
    return type, [s.read(n + 1, type) for n in range(count)]


def clamped(s: Step, x: Value, low: int, high: int) -> Value:
    return s.op(ops.MIN, s.op(ops.MAX, x, low), high)


def _sum(s: Step, a: Value, b: Value, subtracts: bool = False) -> Value:
    """With the saturation and carries that the instruction asks for."""
    combine = ops.SUB if subtracts else ops.ADD
    if a.type is I32 and s.take("sat"):
        exact = s.op(combine, *(s.convert(x, I64, signed=True) for x in (a, b)))
        return s.convert(clamped(s, exact, I32.lowest, I32.highest), I32)
    terms = [b]
    if s.opcode in ("addc", "subc", "madc"):
        terms.append(s.op(ops.ZEXT, s.read(CARRY, BOOL), type=a.type))
    gives_carry, carry = s.take("cc"), constant(BOOL, 0)
    for term in terms:
        before, a = a, s.op(combine, a, term)
        if gives_carry:
            carry = s.op(ops.OR, carry, s.op(ops.ULT, before if subtracts else a, term))
    if gives_carry:
        s.write(CARRY, carry)
    return a


@handles("add", "sub", "addc", "subc")
def _add(s: Step) -> None:
    _, (a, b) = _operands(s, 2)
    s.write(0, _sum(s, a, b, subtracts=s.opcode.startswith("sub")))


def _high_64(s: Step, a: Value, b: Value, signed: bool) -> Value:
    """The upper half of a 128-bit product, from the products of 32-bit halves."""
    (a0, a1), (b0, b1) = ([s.convert(x, I64) for x in s.unpack(whole, I32)] for whole in (a, b))

    def plus_upper(total: Value, x: Value) -> Value:
        return s.op(ops.ADD, total, s.op(ops.LSHR, x, 32))

    first = plus_upper(s.op(ops.MUL, a1, b0), s.op(ops.MUL, a0, b0))
    second = s.op(ops.ADD, s.op(ops.MUL, a0, b1), s.op(ops.AND, first, 2**32 - 1))
    high = plus_upper(plus_upper(s.op(ops.MUL, a1, b1), first), second)
    for x, y in ((a, b), (b, a)) if signed else ():
        high = s.op(ops.SUB, high, s.op(ops.AND, s.op(ops.ASHR, x, 63), y))
    return high


def _product(s: Step) -> Value:
    type, (a, b) = _operands(s, 2)
    part = s.need("lo", "hi", "wide")
    if s.opcode.endswith("24"):
        extend = ops.ASHR if type.signed else ops.LSHR
        a, b = (s.op(extend, s.op(ops.SHL, x, 8), 8) for x in (a, b))
    if part == "lo":
        return s.op(ops.MUL, a, b)
    if type.bits == 64:
        if part == "wide":
            raise s.unmodelled()
        return _high_64(s, a, b, type.signed)
    wide = s.op(ops.MUL, *(s.convert(x, integer(2 * type.bits), type.signed) for x in (a, b)))
    if part == "wide":
        return wide
    return s.convert(s.op(ops.LSHR, wide, 16 if s.opcode.endswith("24") else type.bits), a.type)


@handles("mul", "mul24")
def _multiply(s: Step) -> None:
    s.write(0, _product(s))


@handles("mad", "mad24", "madc")
def _multiply_add(s: Step) -> None:
    product = _product(s)
    s.write(0, _sum(s, product, s.read(3, product.type)))


@handles("div", "rem")
def _divide(s: Step) -> None:
    type, (a, b) = _operands(s, 2)
    s.write(0, s.op(ops.OPCODES[f"{'s' if type.signed else 'u'}{s.opcode}"], a, b))


@handles("neg", "abs")
def _change_sign(s: Step) -> None:
    _, (x,) = _operands(s, 1)
    negated = s.op(ops.SUB, 0, x)
    s.write(0, negated if s.opcode == "neg" else s.op(ops.MAX, x, negated))


def _extreme(s: Step, name: str, signed: bool, a: Value, b: Value) -> Value:
    return s.op(ops.OPCODES[name if signed else f"u{name}"], a, b)


@handles("min", "max")
def _min_max(s: Step) -> None:
    type, (a, b) = _operands(s, 2)
    result = _extreme(s, s.opcode, type.signed, a, b)
    s.write(0, s.op(ops.MAX, result, 0) if s.take("relu") else result)


@handles("sad")
def _absolute_difference(s: Step) -> None:
    type, (a, b, c) = _operands(s, 3)
    gap = s.op(ops.SUB, *(_extreme(s, name, type.signed, a, b) for name in ("max", "min")))
    s.write(0, s.op(ops.ADD, c, gap))


@handles("dp4a", "dp2a")
def _dot_product(s: Step) -> None:
    def parts(position: int, narrow: bool) -> list[Value]:
        signed = s.type("s32", "u32").signed
        found = s.unpack(s.read(position, I32), I8 if narrow else I16)
        return [s.convert(part, I32, signed) for part in found]

    left, right, total = parts(1, s.opcode == "dp4a"), parts(2, True), s.read(3, I32)
    if s.opcode == "dp2a":
        right = right[:2] if s.need("lo", "hi") == "lo" else right[2:]
    for a, b in zip(left, right, strict=True):
        total = s.op(ops.ADD, total, s.op(ops.MUL, a, b))
    s.write(0, total)

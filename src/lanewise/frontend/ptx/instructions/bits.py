"""Logic, shifts and bit fields. As in the IR, a shift by the width or more leaves no bit."""

from __future__ import annotations

from lanewise.frontend.ptx.step import Step, handles
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import BOOL, I8, I16, I32, I64, Type

_WORDS = ("b32", "b64", "s32", "s64", "u32", "u64")
_INTEGERS = (*_WORDS, "b16", "s16", "u16")

# For each value of the selector's two low bits, the selector that does the same with no mode.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _inverted(s: Step, x: Value) -> Value:
    return s.op(ops.NOT, x) if x.type is BOOL else s.op(ops.SUB, -1, x)


def _low_ones(s: Step, count: Value) -> Value:
    return s.op(ops.SUB, s.op(ops.SHL, 1, count), 1)


def _sign_extended(s: Step, x: Value, width: Value) -> Value:
    spare = s.op(ops.SUB, x.type.bits, width)
    return s.op(ops.ASHR, s.op(ops.SHL, x, spare), spare)


def _field_bound(s: Step, position: int, type: Type) -> Value:
    return s.convert(s.op(ops.AND, s.read(position, I32), 255), type)


def _amount(s: Step, position: int, mode: str) -> Value:
    given = s.read(position, I32)
    return s.op(ops.UMIN, given, 32) if mode == "clamp" else s.op(ops.AND, given, 31)


@handles("and", "or", "xor")
def _logic(s: Step) -> None:
    type = s.type("pred", *_INTEGERS)
    s.write(0, s.op(ops.OPCODES[s.opcode], s.read(1, type), s.read(2, type)))


@handles("not")
def _not(s: Step) -> None:
    s.write(0, _inverted(s, s.read(1, s.type("pred", *_INTEGERS))))


@handles("cnot")
def _is_zero(s: Step) -> None:
    x = s.read(1, s.type(*_INTEGERS))
    s.write(0, s.op(ops.ZEXT, s.op(ops.EQ, x, 0), type=x.type))


@handles("lop3")
def _truth_table(s: Step) -> None:
    def function(table: int, inputs: list[Value]) -> Value:
        if not inputs:
            return constant(I32, -table)
        half = 1 << len(inputs) - 1
        unset, given = (function(part, inputs[1:]) for part in divmod(table, 1 << half)[::-1])
        return s.op(ops.XOR, unset, s.op(ops.AND, inputs[0], s.op(ops.XOR, unset, given)))

    type = s.type("b32")
    s.write(0, function(s.literal(4) & 255, [s.read(n, type) for n in (1, 2, 3)]))


@handles("shl", "shr")
def _shift(s: Step) -> None:
    type, amount = s.type(*_INTEGERS), s.read(2, I32)
    if type.bits < 32:
        amount = s.op(ops.UMIN, amount, type.bits)
    shift = ops.SHL if s.opcode == "shl" else ops.ASHR if type.signed else ops.LSHR
    s.write(0, s.op(shift, s.read(1, type), s.convert(amount, type.ir)))


@handles("shf")
def _funnel_shift(s: Step) -> None:
    type, amount = s.type("b32"), _amount(s, 3, s.need("clamp", "wrap"))
    rest = s.op(ops.SUB, 32, amount)
    left, right = (amount, rest) if s.need("l", "r") == "l" else (rest, amount)
    upper, lower = s.op(ops.SHL, s.read(2, type), left), s.op(ops.LSHR, s.read(1, type), right)
    s.write(0, s.op(ops.OR, upper, lower))


@handles("popc", "clz")
def _count(s: Step) -> None:
    count = s.op(ops.POPCOUNT if s.opcode == "popc" else ops.CLZ, s.read(1, s.type(*_WORDS)))
    s.write(0, s.convert(count, I32))


@handles("brev")
def _reverse(s: Step) -> None:
    s.write(0, s.op(ops.BREV, s.read(1, s.type(*_WORDS))))


@handles("bfind")
def _highest_bit(s: Step) -> None:
    type = s.type(*_WORDS)
    x = s.read(1, type)
    if type.signed:
        x = s.op(ops.XOR, x, s.op(ops.ASHR, x, type.bits - 1))
    zeros = s.convert(s.op(ops.CLZ, x), I32)
    if s.take("shiftamt"):
        s.write(0, s.op(ops.SELECT, s.op(ops.EQ, x, 0), -1, zeros))
    else:
        s.write(0, s.op(ops.SUB, type.bits - 1, zeros))


@handles("fns")
def _nth_set_bit(s: Step) -> None:
    type = s.type("b32")
    mask, base, offset = (s.read(n, type) for n in (1, 2, 3))
    down = s.op(ops.LT, offset, 0)
    ahead = s.op(
        ops.SELECT,
        down,
        s.op(ops.BREV, s.op(ops.SHL, mask, s.op(ops.SUB, 31, base))),
        s.op(ops.LSHR, mask, base),
    )
    ahead = s.op(ops.SELECT, s.op(ops.EQ, offset, 0), s.op(ops.AND, ahead, 1), ahead)
    wanted = s.op(ops.UMAX, s.op(ops.MAX, offset, s.op(ops.SUB, 0, offset)), 1)
    # By bisection, the longest run of low bits that has too few set.
    distance = constant(I32, 0)
    for step in 16, 8, 4, 2, 1:
        longer = s.op(ops.ADD, distance, step)
        seen = s.op(ops.POPCOUNT, s.op(ops.AND, ahead, _low_ones(s, longer)))
        distance = s.op(ops.SELECT, s.op(ops.ULT, seen, wanted), longer, distance)
    found = s.op(ops.SELECT, down, s.op(ops.SUB, base, distance), s.op(ops.ADD, base, distance))
    s.write(0, s.op(ops.SELECT, s.op(ops.ULT, s.op(ops.POPCOUNT, ahead), wanted), -1, found))


@handles("bfe")
def _extract_field(s: Step) -> None:
    type = s.type(*_WORDS)
    start, length = (_field_bound(s, n, type.ir) for n in (2, 3))
    moved = s.op(ops.ASHR if type.signed else ops.LSHR, s.read(1, type), start)
    if type.signed:
        s.write(0, _sign_extended(s, moved, s.op(ops.MIN, length, type.bits)))
    else:
        s.write(0, s.op(ops.AND, moved, _low_ones(s, length)))


@handles("bfi")
def _insert_field(s: Step) -> None:
    type = s.type(*_WORDS)
    start, length = (_field_bound(s, n, type.ir) for n in (3, 4))
    ones = _low_ones(s, length)
    inserted = s.op(ops.SHL, s.op(ops.AND, s.read(1, type), ones), start)
    kept = s.op(ops.AND, s.read(2, type), _inverted(s, s.op(ops.SHL, ones, start)))
    # The two share no bit, and analyses know more of a sum.
    s.write(0, s.op(ops.ADD, inserted, kept))


@handles("bmsk")
def _field_mask(s: Step) -> None:
    _, mode = s.type("b32"), s.need("clamp", "wrap")
    s.write(0, s.op(ops.SHL, _low_ones(s, _amount(s, 2, mode)), _amount(s, 1, mode)))


@handles("szext")
def _extend(s: Step) -> None:
    type, width = s.type("s32", "u32"), _amount(s, 2, s.need("clamp", "wrap"))
    x = s.read(1, type)
    s.write(
        0, _sign_extended(s, x, width) if type.signed else s.op(ops.AND, x, _low_ones(s, width))
    )


@handles("prmt")
def _permute(s: Step) -> None:
    type = s.type("b32")
    source, selector = s.pack([s.read(1, type), s.read(2, type)]), s.read(3, type)
    if mode := s.take(*_PERMUTATIONS):
        table = s.pack([constant(I16, row) for row in _PERMUTATIONS[mode]])
        row = s.op(ops.MUL, s.convert(s.op(ops.AND, selector, 3), I64), 16)
        selector = s.convert(s.op(ops.LSHR, table, row), I32)
    chosen = []
    for place in range(4):
        digit = s.op(ops.LSHR, selector, 4 * place)
        shift = s.convert(s.op(ops.MUL, s.op(ops.AND, digit, 7), 8), I64)
        byte = s.convert(s.op(ops.LSHR, source, shift), I8)
        is_plain = s.op(ops.EQ, s.op(ops.AND, digit, 8), 0)
        chosen.append(s.op(ops.SELECT, is_plain, byte, s.op(ops.ASHR, byte, 7)))
    s.write(0, s.pack(chosen))

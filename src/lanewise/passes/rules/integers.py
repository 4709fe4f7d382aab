"""Bitwise operations, extremes and addresses."""

from __future__ import annotations

import math

from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Value, constant
from lanewise.ir.ops import Opcode
from lanewise.ir.types import BOOL, I64, Type
from lanewise.passes.rules.table import Context, is_power_of_two, rule


@rule(ops.AND, ops.OR, ops.XOR)
def _bitwise(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if a is b:
        return constant(type, 0) if opcode is ops.XOR else a
    if b.number == 0:
        return b if opcode is ops.AND else a
    if b.number == type.wrap(-1) and opcode is not ops.XOR:
        return a if opcode is ops.AND else b
    if b is TRUE:
        return c.value(ops.NOT, a)
    if opcode is ops.AND and b.number is not None and is_power_of_two(b.number + 1):
        low, high = c.prover.interval(a)
        return a if low >= 0 and high <= b.number else None
    return None


_SIGNED_TWINS = {
    ops.SDIV: ops.FLOORDIV,
    ops.SREM: ops.FLOORMOD,
    ops.UDIV: ops.FLOORDIV,
    ops.UREM: ops.FLOORMOD,
    ops.UMIN: ops.MIN,
    ops.UMAX: ops.MAX,
    ops.LSHR: ops.ASHR,
    ops.ULT: ops.LT,
    ops.ZEXT: ops.SEXT,
}


@rule(*_SIGNED_TWINS)
def _sign_is_moot(c: Context, opcode: Opcode, type: Type, *operands: Value) -> Value | None:
    if operands[0].type is not BOOL and all(map(c.prover.non_negative, operands)):
        return c.value(_SIGNED_TWINS[opcode], *operands, type=type)
    return None


@rule(ops.ASHR, ops.LSHR)
def _no_shift(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    return a if b.number == 0 else None


@rule(ops.MIN, ops.MAX)
def _ordered(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    for lesser, greater in (a, b), (b, a):
        if c.prover.at_most(lesser, greater):
            return lesser if opcode is ops.MIN else greater
    return None


@rule(ops.OFFSET)
def _offset(c: Context, opcode: Opcode, type: Type, base: Value, by: Value) -> Value | None:
    """An address is a root, plus one variable offset, plus one constant."""
    if by.number == 0:
        return base
    root, before = base.made_by(ops.OFFSET) or (base, None)
    if before and (by.number is None or before.number is not None):
        return c.value(ops.OFFSET, root, c.value(ops.ADD, before, by))
    variable, fixed = by.made_by(ops.ADD) or (by, constant(I64, 0))
    if fixed.number:
        return c.value(ops.OFFSET, c.value(ops.OFFSET, base, variable), fixed)
    return None


@rule(ops.OR)
def _disjoint_bits(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    """NVIDIA's front end writes `8 * i + 1` as `8 * i | 1`."""
    for high, low in ((a, b), (b, a)) if type is not BOOL else ():
        terms, rest = c.prover.sums[high]
        least, most = c.prover.interval(low)
        if least >= 0 and most < math.gcd(2**type.bits, rest, *terms.values()):
            return c.value(ops.ADD, a, b)
    return None


@rule(ops.XOR)
def _complement(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    return c.value(ops.SUB, b, a) if b.number == -1 else None

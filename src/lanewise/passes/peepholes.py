"""Local identities. Each rule gives a value equal to the op's, or None.

A rule never adds work. Where there are several ways to write one thing, it picks the signed one,
and shifts and masks over division. Constants arrive as the second operand of ops that commute.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

from lanewise.analysis.prover import Prover
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Value, constant, is_undefined
from lanewise.ir.ops import Opcode
from lanewise.ir.types import BOOL, F32, I64, Type


class Context(Protocol):
    prover: Prover

    def value(self, opcode: Opcode, *operands: Value, type: Type | None = None) -> Value: ...


Rule = Callable[..., Value | None]
"""Takes the context, the opcode, the result's type and the operands."""

RULES: dict[Opcode, list[Rule]] = defaultdict(list)


def _rule(*opcodes: Opcode) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for opcode in opcodes:
            RULES[opcode].append(rule)
        return rule

    return register


def _is_power_of_two(number: Any) -> bool:
    return number is not None and number > 0 and number.bit_count() == 1


@_rule(ops.COPY)
def _copy(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    return x


@_rule(ops.NOT, ops.FNEG)
def _involution(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    return next(iter(x.made_by(opcode)), None)


@_rule(ops.SELECT)
def _select(c: Context, _: Opcode, type: Type, test: Value, a: Value, b: Value) -> Value | None:
    if test is TRUE or a is b or is_undefined(b):
        return a
    if test is FALSE or is_undefined(a):
        return b
    if negated := test.made_by(ops.NOT):
        return c.value(ops.SELECT, negated[0], b, a)
    if a is TRUE or a is FALSE:
        return (
            c.value(ops.OR, test, b) if a is TRUE else c.value(ops.AND, c.value(ops.NOT, test), b)
        )
    if b is TRUE or b is FALSE:
        return (
            c.value(ops.OR, c.value(ops.NOT, test), a) if b is TRUE else c.value(ops.AND, test, a)
        )
    if type is BOOL and (a is test or b is test):
        return c.value(ops.OR, test, b) if a is test else c.value(ops.AND, test, a)
    return None


@_rule(ops.AND, ops.OR, ops.XOR)
def _bitwise(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if a is b:
        return constant(type, 0) if opcode is ops.XOR else a
    if b.number == 0:
        return b if opcode is ops.AND else a
    if b.number == type.wrap(-1) and opcode is not ops.XOR:
        return a if opcode is ops.AND else b
    if b is TRUE:
        return c.value(ops.NOT, a)
    if opcode is ops.AND and b.number is not None and _is_power_of_two(b.number + 1):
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


@_rule(*_SIGNED_TWINS)
def _sign_is_moot(c: Context, opcode: Opcode, type: Type, *operands: Value) -> Value | None:
    if operands[0].type is not BOOL and all(map(c.prover.non_negative, operands)):
        return c.value(_SIGNED_TWINS[opcode], *operands, type=type)
    return None


@_rule(ops.FLOORDIV, ops.UDIV)
def _division(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if not _is_power_of_two(b.number):
        return None
    shift = ops.ASHR if opcode is ops.FLOORDIV else ops.LSHR
    return c.value(shift, a, constant(type, b.number.bit_length() - 1))


@_rule(ops.FLOORMOD, ops.UREM)
def _remainder(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if _is_power_of_two(b.number):
        return c.value(ops.AND, a, constant(type, b.number - 1))
    return a if c.prover.non_negative(a) and c.prover.at_most(a, b, 1) else None


@_rule(ops.ASHR, ops.LSHR)
def _no_shift(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    return a if b.number == 0 else None


@_rule(ops.MIN, ops.MAX)
def _ordered(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    for lesser, greater in (a, b), (b, a):
        if c.prover.at_most(lesser, greater):
            return lesser if opcode is ops.MIN else greater
    return None


@_rule(ops.EQ)
def _truth_test(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    (truth,) = a.made_by(ops.ZEXT) or [a]
    if truth.type is BOOL and b.number in (0, 1):
        return truth if b.number else c.value(ops.NOT, truth)
    return None


@_rule(ops.EQ, ops.LT)
def _decided(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    outcome = c.prover.compare(opcode, a, b)
    return None if outcome is None else constant(BOOL, outcome)


@_rule(ops.SEXT, ops.ZEXT, ops.TRUNC)
def _two_casts(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    if x.op is None or x.op.opcode not in (ops.SEXT, ops.ZEXT, ops.TRUNC):
        return None
    first, source = x.op.opcode, x.op.operands[0]
    if first is ops.TRUNC and opcode is not ops.TRUNC:
        if opcode is ops.ZEXT or not c.prover.interval(source).fits(x.type):
            return None
        first = ops.SEXT
    elif first is ops.SEXT and opcode is ops.ZEXT:
        return None
    if source.type is type:
        return source
    return c.value(ops.TRUNC if source.type.bits > type.bits else first, source, type=type)


@_rule(ops.FCAST)
def _there_and_back(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    return next((source for source in x.made_by(ops.FCAST) if source.type is type is F32), None)


@_rule(ops.OFFSET)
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

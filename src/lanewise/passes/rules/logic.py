"""Choices, truth values and comparisons."""

from __future__ import annotations

from lanewise.analysis.linear import ZERO
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Value, constant, is_undefined
from lanewise.ir.ops import Opcode
from lanewise.ir.types import BOOL, Type
from lanewise.passes.rules.table import Context, is_power_of_two, rule


@rule(ops.COPY)
def _copy(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    return x


@rule(ops.NOT, ops.FNEG)
def _involution(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    return next(iter(x.made_by(opcode)), None)


@rule(ops.SELECT)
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


@rule(ops.EQ)
def _truth_test(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    (truth,) = a.made_by(ops.ZEXT) or [a]
    if truth.type is BOOL and b.number in (0, 1):
        return truth if b.number else c.value(ops.NOT, truth)
    return None


@rule(ops.EQ, ops.LT)
def _decided(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    outcome = c.prover.compare(opcode, a, b)
    return None if outcome is None else constant(BOOL, outcome)


@rule(ops.SELECT)
def _same_test_again(
    c: Context, _: Opcode, type: Type, test: Value, a: Value, b: Value
) -> Value | None:
    inner_a, inner_b = a.made_by(ops.SELECT), b.made_by(ops.SELECT)
    if inner_a and inner_a[0] is test:
        return c.value(ops.SELECT, test, inner_a[1], b)
    return c.value(ops.SELECT, test, a, inner_b[2]) if inner_b and inner_b[0] is test else None


@rule(ops.SELECT)
def _extreme(c: Context, _: Opcode, type: Type, test: Value, a: Value, b: Value) -> Value | None:
    for comparison, least, most in (ops.LT, ops.MIN, ops.MAX), (ops.ULT, ops.UMIN, ops.UMAX):
        sides = test.made_by(comparison)
        if sides and {*sides} == {a, b}:
            return c.value(least if sides[0] is a else most, a, b)
    return None


@rule(ops.SELECT)
def _absolute(c: Context, _: Opcode, type: Type, test: Value, a: Value, b: Value) -> Value | None:
    sides, sums = test.made_by(ops.LT), c.prover.sums
    if not sides or type.kind != "int" or sums[a].plus(sums[b]).wrapped(type) != ZERO:
        return None
    is_absolute = (sides[0] is b and sides[1].number == 0) or (
        sides[1] is a and sides[0].number in (0, -1)
    )
    return c.value(ops.MAX, a, b) if is_absolute else None


@rule(ops.EQ)
def _choice_of_constants(
    c: Context, opcode: Opcode, type: Type, a: Value, b: Value
) -> Value | None:
    parts = a.made_by(ops.SELECT) if b.number is not None else ()
    if not parts or all(x.number is None for x in parts[1:]):
        return None
    if not all(x.number is not None or x.made_by(ops.SELECT) for x in parts[1:]):
        return None
    return c.value(ops.SELECT, parts[0], *(c.value(ops.EQ, x, b) for x in parts[1:]))


@rule(ops.EQ)
def _same_low_bits(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    """Undoes a trick of NVIDIA's front end, which hides that a test is periodic."""
    mixed, mask = a.made_by(ops.AND) or (a, a)
    if b.number != 0 or not mask.number or not is_power_of_two(mask.number + 1):
        return None
    parts = mixed.made_by(ops.XOR) if a.type is not BOOL else ()
    return c.value(ops.EQ, *(c.value(ops.AND, part, mask) for part in parts)) if parts else None


@rule(ops.SELECT)
def _same_otherwise(
    c: Context, _: Opcode, type: Type, test: Value, a: Value, b: Value
) -> Value | None:
    inner = a.made_by(ops.SELECT)
    return (
        c.value(ops.SELECT, c.value(ops.AND, test, inner[0]), inner[1], b)
        if inner and inner[2] is b
        else None
    )


@rule(ops.LT)
def _either_is_negative(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    """Undoes a trick of NVIDIA's front end, which LLVM repeats where it pays."""
    if b.number == 0 and (parts := a.made_by(ops.OR)):
        return c.value(ops.OR, *(c.value(ops.LT, part, b) for part in parts))
    if a.number == -1 and (parts := b.made_by(ops.OR)):
        return c.value(ops.AND, *(c.value(ops.LT, a, part) for part in parts))
    return None

"""Quotients and remainders, with the shifts and masks that are such."""

from __future__ import annotations

from lanewise.analysis.intervals import Interval
from lanewise.analysis.linear import Linear
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.ops import Opcode
from lanewise.ir.types import BOOL, I32, Type
from lanewise.passes.rules.casts import resized
from lanewise.passes.rules.table import Context, is_power_of_two, rule


@rule(ops.FLOORDIV, ops.UDIV)
def _division(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if not is_power_of_two(b.number):
        return None
    shift = ops.ASHR if opcode is ops.FLOORDIV else ops.LSHR
    return c.value(shift, a, constant(type, b.number.bit_length() - 1))


@rule(ops.FLOORMOD, ops.UREM)
def _remainder(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if is_power_of_two(b.number):
        return c.value(ops.AND, a, constant(type, b.number - 1))
    return a if c.prover.non_negative(a) and c.prover.at_most(a, b, 1) else None


@rule(ops.FLOORDIV, ops.FLOORMOD, ops.ASHR, ops.AND)
def _multiples_apart(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    """`(d * q + r) // d` is `q`, and the remainder is `r`, where `r` is from 0 to below `d`."""
    if b.number is None or type is BOOL or (opcode is ops.ASHR and not 0 < b.number < type.bits):
        return None
    divisor = 1 << b.number if opcode is ops.ASHR else b.number + (opcode is ops.AND)
    if divisor < 2 or (opcode is ops.AND and not is_power_of_two(divisor)):
        return None
    # A mask sees no wrapping.
    terms, shift = c.prover.sums[a] if opcode is ops.AND else c.prover.exact(a)
    rest = Linear({x: n for x, n in terms.items() if n % divisor}, shift)
    whole, highest = (end // divisor for end in c.prover.span(rest))
    if whole != highest:
        return None
    quotient = Linear({x: n // divisor for x, n in terms.items() if n % divisor == 0}, whole)
    wanted = quotient if opcode in (ops.FLOORDIV, ops.ASHR) else rest.shifted(-whole * divisor)
    resized_terms = {resized(c, x, type): n for x, n in wanted.terms.items()}
    if len(resized_terms) < len(wanted.terms):
        return None
    return Linear(resized_terms, wanted.constant).build(c.value, type)


@rule(ops.FLOORDIV)
def _by_a_product(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    """`a // (x * y)` is `a // y // x`, which is worth it where that makes the division narrow."""
    factors, interval = b.made_by(ops.MUL), c.prover.interval
    if not factors or interval(b).fits(I32) or b not in c.prover.exact_products:
        return None
    if not all(interval(x).within(Interval(0, I32.highest)) for x in (a, *factors)):
        return None
    first, second = sorted(factors, key=lambda x: not c.has(ops.FLOORDIV, a, x))
    if c.has(ops.FLOORDIV, a, first):
        return c.value(ops.FLOORDIV, c.value(ops.FLOORDIV, a, first), second)
    # Any divisor beyond the dividend gives zero.
    beyond = interval(a).high + 1
    return (
        c.value(ops.FLOORDIV, a, c.value(ops.MIN, b, constant(type, beyond)))
        if beyond <= I32.highest
        else None
    )

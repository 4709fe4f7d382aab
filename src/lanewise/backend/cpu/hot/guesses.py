"""What an integer op comes to in most blocks. Each rule gives a value equal to the op's, or None.

Legal: a rule applies only once `Assumptions` has granted what it needs.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from lanewise.analysis.polynomial import Polynomial
from lanewise.backend.cpu.hot.assumptions import Form, is_fixed
from lanewise.backend.cpu.hot.forms import Forms
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Op, Value
from lanewise.ir.types import BOOL

# A clamp or a division that stays makes a gather of each access that it leads to.
_GATHER_SHARE = 0.7
_UNSIGNED = (ops.ULT, ops.UMIN, ops.UMAX, ops.UDIV, ops.UREM, ops.LSHR, ops.ZEXT)
_TRUNCATING = (ops.SDIV, ops.SREM)


def simplest(forms: Forms, op: Op) -> Value:
    """Places a pure op, or something better."""
    rule = _RULES.get(op.opcode)
    if rule and op.operands[-1].type is not BOOL and not all(map(forms.is_fixed, op.operands)):
        operands = signed_operands(forms, op)
        if operands and (result := rule(forms, op, *operands)):
            return result
    return forms.place(op)


def signed_operands(forms: Forms, op: Op) -> list[Form] | None:
    """None where an operand may be negative, and the op then differs from its signed twin."""
    operands = [forms.exact(operand) for operand in op.operands]
    return None if op.opcode in _UNSIGNED + _TRUNCATING and not forms.grant(*operands) else operands


def _widened(forms: Forms, op: Op, form: Form) -> Value | None:
    """Arithmetic that cannot wrap is done in the wider type, where its lane strides survive."""
    return forms.build(form, op.result.type)


def _less(forms: Forms, op: Op, a: Form, b: Form) -> Value | None:
    return TRUE if forms.grant(b - a - 1) else FALSE if forms.grant(a - b) else None


def _equal(forms: Forms, op: Op, a: Form, b: Form) -> Value | None:
    if forms.grant(b - a - 1) or forms.grant(a - b - 1):
        return FALSE
    return TRUE if forms.grant(a - b, b - a) else None


def _extreme(forms: Forms, op: Op, a: Form, b: Form) -> Value | None:
    sign = 1 if op.opcode in (ops.MAX, ops.UMAX) else -1
    for winner, lead in zip(op.operands, (a - b, b - a), strict=True):
        if forms.grant(lead * sign, share=_GATHER_SHARE):
            return winner
    result = forms[forms.place(op)]
    forms.learn((result - a) * sign, (result - b) * sign)
    forms.choices[forms.variable(op.result)] = a, b
    return op.result


def _or(forms: Forms, op: Op, a: Form, b: Form) -> Value | None:
    """nvcc writes `or` for a sum without carries, and to test two signs at once."""
    for high, low in (a, b), (b, a):
        multiple = math.gcd(*high.terms.values())
        if multiple % 2 == 0 and forms.grant(low, (multiple & -multiple) - 1 - low, share=1):
            return forms.value(ops.ADD, *op.operands)
    if not forms.grant(a, b):
        return None
    result = forms[forms.place(op)]
    forms.learn(result - a, result - b, a + b - result)
    return op.result


def _mask(forms: Forms, op: Op, a: Form, b: Form) -> Value | None:
    if b.number is None:
        return None
    if b.number > 0 and (b.number + 1).bit_count() == 1:
        return _divided(forms, op, a, b + 1, wants_quotient=False)
    if b.number < 0 and b.number.bit_count() == 1:
        low_bits = forms.build(-b - 1, op.result.type)
        remainder = simplest(forms, forms.new_op(ops.AND, op.operands[0], low_bits))
        return forms.value(ops.SUB, op.operands[0], remainder)
    return None


def _shift(forms: Forms, op: Op, a: Form, b: Form) -> Value | None:
    if b.number is None or not 0 <= b.number < op.result.type.bits - 1:
        return None
    return _divided(forms, op, a, Polynomial.of(1 << b.number), wants_quotient=True)


def _division(forms: Forms, op: Op, a: Form, b: Form) -> Value | None:
    if not is_fixed(b) or not forms.grant(b - 1):
        return None
    return _divided(forms, op, a, b, wants_quotient=op.opcode in ops.QUOTIENTS)


def _divided(forms: Forms, op: Op, dividend: Form, divisor: Form, wants_quotient: bool) -> Value:
    """Guesses that the moving part of the dividend does not carry into the quotient."""
    quotient, rest = dividend.divided(divisor)
    fixed_part = rest.only(lambda monomial: not monomial or monomial[-1] < 0)
    if fixed_part.terms:
        guess = forms[forms.value(ops.FLOORDIV, forms.build(fixed_part), forms.build(divisor))]
        quotient, rest = quotient + guess, rest - guess * divisor
    if forms.grant(rest, divisor - 1 - rest, share=_GATHER_SHARE):
        return forms.build(quotient if wants_quotient else rest, op.result.type)
    result = forms[forms.place(op)]
    remainder = dividend - result * divisor if wants_quotient else result
    forms.learn(remainder, divisor - 1 - remainder)
    return op.result


_RULES: dict[ops.Opcode, Callable[..., Value | None]] = {
    ops.SEXT: _widened,
    ops.ZEXT: _widened,
    **dict.fromkeys((ops.LT, ops.ULT), _less),
    **dict.fromkeys((ops.MIN, ops.MAX, ops.UMIN, ops.UMAX), _extreme),
    **dict.fromkeys((ops.ASHR, ops.LSHR), _shift),
    **dict.fromkeys(ops.DIVISIONS, _division),
    ops.EQ: _equal,
    ops.OR: _or,
    ops.AND: _mask,
}

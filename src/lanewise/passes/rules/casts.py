"""Changes of an integer's width. Arithmetic moves to the narrow side, where it costs less."""

from __future__ import annotations

from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.ops import Opcode
from lanewise.ir.types import BOOL, I32, I64, Type
from lanewise.passes.rules.table import Context, rule


def resized(c: Context, value: Value, type: Type) -> Value:
    if value.type is type:
        return value
    return c.value(ops.SEXT if type.bits > value.type.bits else ops.TRUNC, value, type=type)


@rule(ops.SEXT, ops.ZEXT, ops.TRUNC)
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


@rule(ops.BITCAST)
def _two_bitcasts(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    return next((source for source in (x, *x.made_by(ops.BITCAST)) if source.type is type), None)


@rule(ops.AND)
def _low_word(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    if type is not I64 or b.number != 2**32 - 1:
        return None
    c.remark("narrow", "only the low 32 bits of this are kept, so it is computed in 32")
    return c.value(ops.ZEXT, c.value(ops.TRUNC, a, type=I32), type=I64)


def _as_word(value: Value) -> Value | None:
    """The 32 bits that a zero-extension makes it from."""
    if value.number is not None:
        return constant(I32, value.number) if 0 <= value.number < 2**32 else None
    return next((x for x in value.made_by(ops.ZEXT) if x.type is I32), None)


_ON_WORDS = {
    **{opcode: opcode for opcode in (ops.AND, ops.OR, ops.XOR, ops.EQ)},
    ops.ASHR: ops.LSHR,
    ops.FLOORDIV: ops.UDIV,
    ops.FLOORMOD: ops.UREM,
    ops.MIN: ops.UMIN,
    ops.MAX: ops.UMAX,
    ops.LT: ops.ULT,
}


@rule(*_ON_WORDS)
def _unsigned_words(c: Context, opcode: Opcode, type: Type, a: Value, b: Value) -> Value | None:
    x, y = (_as_word(a), _as_word(b)) if a.type is I64 else (None, None)
    if x is None or y is None:
        return None
    narrow = c.value(_ON_WORDS[opcode], x, y)
    return narrow if type is BOOL else c.value(ops.ZEXT, narrow, type=I64)


@rule(ops.TRUNC)
def _truncated_arithmetic(c: Context, opcode: Opcode, type: Type, x: Value) -> Value | None:
    """The low bits of these come from their operands' low bits. Back ends narrow what fits."""
    op = x.op
    if op is None or op.opcode not in (ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR):
        return None
    if type is not I32 or c.prover.interval(x).fits(I32):
        return None
    return c.value(op.opcode, *(c.value(ops.TRUNC, operand, type=type) for operand in op.operands))

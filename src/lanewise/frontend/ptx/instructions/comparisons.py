"""Comparisons and selections."""

from __future__ import annotations

from lanewise.frontend.ptx.instructions.floats import flushed
from lanewise.frontend.ptx.step import Step, handles
from lanewise.frontend.ptx.syntax import PLAIN_TYPES, PtxType
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import BOOL

_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_OPPOSITES = {"ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt", "equ": "ne", "neu": "eq"}
_ORDERED = ("eq", "ne", "lt", "le", "gt", "ge")
FLOAT_RELATIONS = (*_ORDERED, *_OPPOSITES, "num", "nan")


def compare_floats(s: Step, relation: str, a: Value, b: Value) -> Value:
    if relation in _OPPOSITES or relation == "nan":
        return s.op(ops.NOT, compare_floats(s, _OPPOSITES.get(relation, "num"), a, b))
    if relation == "num":
        return s.op(ops.AND, s.op(ops.FEQ, a, a), s.op(ops.FEQ, b, b))
    if relation == "ne":
        return s.op(ops.OR, s.op(ops.FLT, a, b), s.op(ops.FLT, b, a))
    opcode = ops.FEQ if relation == "eq" else ops.FLT if relation[1] == "t" else ops.FLE
    return s.op(opcode, b, a) if relation[0] == "g" else s.op(opcode, a, b)


def compare(s: Step, type: PtxType) -> Value:
    a, b = s.read(1, type), s.read(2, type)
    if not type.is_integer:
        ftz = s.take("ftz")
        return compare_floats(s, s.need(*FLOAT_RELATIONS), flushed(s, a, ftz), flushed(s, b, ftz))
    given = s.need(*_ORDERED, *_UNSIGNED)
    relation = _UNSIGNED.get(given, given)
    less = ops.LT if type.signed and given not in _UNSIGNED else ops.ULT
    if relation in ("gt", "le"):
        a, b = b, a
    holds = s.op(ops.EQ if relation in ("eq", "ne") else less, a, b)
    return s.op(ops.NOT, holds) if relation in ("ne", "le", "ge") else holds


def combined(s: Step, truths: list[Value]) -> list[Value]:
    """Applies the instruction's `.and`, `.or` or `.xor` with its last operand, if it has one."""
    logic = s.take("and", "or", "xor")
    return [s.op(ops.OPCODES[logic], x, s.read(3, BOOL)) for x in truths] if logic else truths


@handles("setp")
def _set_predicate(s: Step) -> None:
    holds, destinations = compare(s, s.type(*PLAIN_TYPES)), s.items(0)
    truths = [holds, s.op(ops.NOT, holds)] if len(destinations) == 2 else [holds]
    for destination, truth in zip(s.items(0, len(truths)), combined(s, truths), strict=True):
        s.write(destination, truth)


@handles("set")
def _set(s: Step) -> None:
    result = s.type("u32", "s32", "f32")
    (holds,) = combined(s, [compare(s, s.type(*PLAIN_TYPES))])
    s.write(0, s.op(ops.SELECT, holds, constant(result.ir, -1 if result.is_integer else 1), 0))


def _select(s: Step, condition: Value, type: PtxType) -> None:
    # Untyped bits stay floats if they are, as do those of `mov`.
    held = [s.read_as_is(n).type for n in (1, 2)]
    wanted = next((x for x in held if x.kind == "float" and x.bits == type.bits), type.ir)
    a, b = (s.convert(s.read(n, type), wanted) for n in (1, 2))
    s.write(0, s.op(ops.SELECT, condition, a, b))


@handles("selp")
def _select_by_predicate(s: Step) -> None:
    _select(s, s.read(3, BOOL), s.type(*PLAIN_TYPES))


@handles("slct")
def _select_by_sign(s: Step) -> None:
    type, sign = s.type(*PLAIN_TYPES), s.read(3, s.type("s32", "f32"))
    if sign.type.kind == "float":
        _select(s, s.op(ops.FLE, 0.0, flushed(s, sign, s.take("ftz"))), type)
    else:
        _select(s, s.op(ops.LT, -1, sign), type)

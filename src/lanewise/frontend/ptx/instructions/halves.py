"""float16 and bfloat16 arithmetic, comparisons and atomics, alone or in pairs.

A float32 has more than twice their digits, so a sum or product that is rounded first to float32 is
still correctly rounded. A multiply and an add are never fused.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from lanewise.frontend.ptx.instructions.comparisons import (
    FLOAT_RELATIONS,
    combined,
    compare,
    compare_floats,
)
from lanewise.frontend.ptx.instructions.floats import extreme, saturated
from lanewise.frontend.ptx.instructions.memory import ordered, vector_length
from lanewise.frontend.ptx.packed_floats import HALF_TYPES, packing, read_packed, write_packed
from lanewise.frontend.ptx.step import Step, handles, having
from lanewise.frontend.ptx.syntax import PLAIN_TYPES, TYPES
from lanewise.ir import ops, rounding
from lanewise.ir.expression import Expr, break_if, copysign, loop, select
from lanewise.ir.narrow_floats import Format
from lanewise.ir.nodes import Value, constant
from lanewise.ir.rounding import TO_ODD
from lanewise.ir.types import F32, F64, I16

_IS_HALF = having(*HALF_TYPES)
_MATH = {"ex2": "exp2", "tanh": "tanh"}


def _columns(s: Step, type: str, arity: int) -> list[tuple[Expr, ...]]:
    """The operands of each of the results that the instruction packs."""
    format, _ = packing(type)
    operands = [read_packed(s, position + 1, type) for position in range(arity)]
    if "ftz" in s.modifiers:
        operands = [[format.flushed(x) for x in operand] for operand in operands]
    return list(zip(*operands, strict=True))


def clamped_as_asked(s: Step, values: list[Expr]) -> list[Expr]:
    """Applies `.sat` or `.relu`. Rounding keeps order, so it may come afterwards."""
    if s.take("sat"):
        return [Expr(s.builder, saturated(s, x.value)) for x in values]
    return [select(x <= 0, 0.0, x) for x in values] if s.take("relu") else values


def _elementwise(s: Step, arity: int, compute: Callable[..., Expr]) -> None:
    type = s.need(*HALF_TYPES)
    format, _ = packing(type)
    results = [compute(*operands) for operands in _columns(s, type, arity)]
    parts = [format.narrow(x) for x in clamped_as_asked(s, results)]
    if s.take("ftz"):
        parts = [format.narrow(format.flushed(format.widen(part))) for part in parts]
    write_packed(s, 0, parts)


@handles("add", "sub", "mul", when=_IS_HALF)
def _arithmetic(s: Step) -> None:
    s.take("rn")
    _elementwise(s, 2, getattr(operator, s.opcode))


@handles("fma", when=_IS_HALF)
def _multiply_add(s: Step) -> None:
    def in_single(a: Expr, b: Expr, c: Expr) -> Expr:
        return rounding.add(a * b, c).rounded(TO_ODD)

    def in_double(*operands: Expr) -> Expr:
        """A product of bfloat16s may be out of float32's range."""
        total = in_single(*(x.convert(ops.FCAST, F64) for x in operands))
        return rounding.to_single(total).rounded(TO_ODD)

    s.need("rn")
    _elementwise(s, 3, in_double if {"bf16", "bf16x2"} & {*s.modifiers} else in_single)


@handles("neg", "abs", when=_IS_HALF)
def _change_sign(s: Step) -> None:
    _elementwise(s, 1, getattr(operator, s.opcode))


def _extreme(s: Step, name: str, a: Expr, b: Expr, keeps_nan: object = False) -> Expr:
    return Expr(s.builder, extreme(s, a.value, b.value, name == "min", keeps_nan))


@handles("min", "max", when=_IS_HALF)
def _min_max(s: Step) -> None:
    plain = partial(_extreme, s, s.opcode, keeps_nan=s.take("NaN"))

    def by_magnitude(a: Expr, b: Expr) -> Expr:
        return copysign(plain(abs(a), abs(b)), (a.bits() ^ b.bits()).as_float())

    _elementwise(s, 2, by_magnitude if s.take("xorsign") and s.need("abs") else plain)


@handles(*_MATH, when=_IS_HALF)
def _approximation(s: Step) -> None:
    s.need("approx")
    _elementwise(
        s, 1, lambda x: Expr(s.builder, s.op(ops.MATH, x.value, attribute=_MATH[s.opcode]))
    )


def _compared(s: Step) -> list[Value]:
    source = s.need(*HALF_TYPES, *PLAIN_TYPES)
    if source not in HALF_TYPES:
        return combined(s, [compare(s, TYPES[source])])
    relation, pairs = s.need(*FLOAT_RELATIONS), _columns(s, source, 2)
    s.take("ftz")
    return combined(s, [compare_floats(s, relation, a.value, b.value) for a, b in pairs])


@handles("setp", when=_IS_HALF)
def _set_predicate(s: Step) -> None:
    truths = _compared(s)
    for destination, truth in zip(s.items(0, len(truths)), truths, strict=True):
        s.write(destination, truth)


@handles("set", when=_IS_HALF)
def _set(s: Step) -> None:
    target, truths = s.type(*HALF_TYPES, "u16", "s16", "u32", "s32"), _compared(s)
    if target.is_integer:
        true = constant(I16 if len(truths) == 2 else target.ir, -1)
    else:
        true = packing(target.name)[0].narrow(Expr(s.builder, constant(F32, 1))).value
    s.write(0, s.pack([s.op(ops.SELECT, truth, true, 0) for truth in truths]))


@handles("atom", "red", when=_IS_HALF)
def _atomic(s: Step) -> None:
    type, name, count = s.type(*HALF_TYPES), s.need("add", "min", "max"), vector_length(s)
    s.need("noftz")
    combine = operator.add if name == "add" else partial(_extreme, s, name)
    first, space = int(s.opcode == "atom"), s.space()
    address, (format, _) = Expr(s.builder, s.address(first)), packing(type.name)
    given = [read_packed(s, item, type.name) for item in s.items(first + 1, count)]
    with ordered(s):
        olds = [
            _update(s, space, address + n * type.size, format, combine, operands)
            for n, operands in enumerate(given)
        ]
    for destination, old in zip(s.items(0, count) if first else (), olds, strict=False):
        s.write(destination, old)


def _update(
    s: Step,
    space: str,
    address: Expr,
    format: Format,
    combine: Callable[[Expr, Expr], Expr],
    operands: list[Expr],
) -> Value:
    """Swaps in the new value until the old one was the one expected, and gives that."""

    def attempt(_: Expr, expected: Expr) -> list[Expr]:
        olds = (format.widen(Expr(s.builder, x)) for x in s.unpack(expected.value, I16))
        news = [format.narrow(combine(*pair)).value for pair in zip(olds, operands, strict=True)]
        seen = Expr(s.builder, s.atomic(space, address.value, "cas", expected.value, s.pack(news)))
        break_if(seen.equals(expected), seen)
        return [seen]

    guess = Expr(s.builder, s.pack([constant(I16, 0) for _ in operands]))
    # Some thread succeeds in each pass, so this must not be taken for a loop that waits.
    return loop(ops.FOREVER - 1, [guess], attempt)[0].value

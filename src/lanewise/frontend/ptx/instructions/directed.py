"""float32 and float64 arithmetic that rounds toward zero or an infinity, exactly."""

from __future__ import annotations

from lanewise.frontend.ptx.instructions.floats import finish, float_operands
from lanewise.frontend.ptx.step import Step, handles, having
from lanewise.ir import rounding
from lanewise.ir.expression import Expr, fma, select
from lanewise.ir.rounding import DIRECTIONS

_IS_DIRECTED = having(*DIRECTIONS)


def _operands(s: Step, count: int) -> list[Expr]:
    return [Expr(s.builder, x) for x in float_operands(s, count)]


def multiply_add(a: Expr, b: Expr, c: Expr, mode: str) -> Expr:
    # Mirrored, since terms that cancel give -0 only when rounding down.
    if mode == "rm":
        return -multiply_add(-a, b, -c, "rp")
    return rounding.multiply_add(a, b, c).rounded(mode)


@handles("add", "sub", when=_IS_DIRECTED)
def _add(s: Step) -> None:
    (a, b), mode = _operands(s, 2), s.need(*DIRECTIONS)
    b = -b if s.opcode == "sub" else b
    total = (
        -rounding.add(-a, -b).rounded("rp") if mode == "rm" else rounding.add(a, b).rounded(mode)
    )
    finish(s, total.value)


@handles("fma", "mad", when=_IS_DIRECTED)
def _multiply_add(s: Step) -> None:
    (a, b, c), mode = _operands(s, 3), s.need(*DIRECTIONS)
    scale, offset = b.value.number or 0, c.value.number or 0
    if mode == "rm" and a.value in s.machine.saturated and 1 <= scale <= offset / 2 < 2**100:
        # This is how NVIDIA's `exp` takes a floor. Taking the offset away again is exact.
        nearest = fma(a, b, c)
        is_above = fma(a, b, c - nearest) < 0
        finish(s, select(is_above, nearest.bits() - 1, nearest.bits()).as_float().value)
    else:
        finish(s, multiply_add(a, b, c, mode).value)


@handles("mul", "div", when=_IS_DIRECTED)
def _multiply_or_divide(s: Step) -> None:
    operation = rounding.multiply if s.opcode == "mul" else rounding.divide
    finish(s, operation(*_operands(s, 2)).rounded(s.need(*DIRECTIONS)).value)


@handles("rcp", "sqrt", when=_IS_DIRECTED)
def _root(s: Step) -> None:
    (x,) = _operands(s, 1)
    nearest = rounding.divide(x.like(1), x) if s.opcode == "rcp" else rounding.square_root(x)
    finish(s, nearest.rounded(s.need(*DIRECTIONS)).value)

"""float32 and float64 arithmetic, rounded to nearest.

A multiply and an add that both leave their rounding open are fused, wherever they stand and
whatever else reads the product. So the answer depends on the expression alone.
"""

from __future__ import annotations

import numpy as np

from lanewise.frontend.ptx.step import Step, handles
from lanewise.frontend.ptx.syntax import Instruction
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.ops import Opcode
from lanewise.ir.types import F32, F64

_NAMES = {ops.FADD: "add", ops.FSUB: "sub", ops.FMUL: "mul", ops.FMA: "fma"}
_MATH = {"ex2": "exp2", "lg2": "log2", "sin": "sin", "cos": "cos", "tanh": "tanh"}


def _is_plain_float(instruction: Instruction) -> bool:
    modifiers = set(instruction.modifiers)
    return bool(modifiers & {"f32", "f64"}) and not modifiers & {"rz", "rm", "rp", "f16", "bf16"}


def flushed(s: Step, x: Value, ftz: object = True) -> Value:
    """With `.ftz`, a subnormal float32 becomes a zero of its sign."""
    if not ftz or x.type is not F32 or x in s.machine.flushed:
        return x
    tiny = s.op(ops.FLT, s.op(ops.FABS, x), float(np.finfo(np.float32).tiny))
    result = s.op(ops.SELECT, tiny, s.op(ops.COPYSIGN, 0.0, x), x)
    s.machine.flushed.add(result)
    return result


def saturated(s: Step, x: Value) -> Value:
    """`.sat` clamps to [0, 1], and takes NaN to zero."""
    result = s.op(ops.SELECT, s.op(ops.FLT, 0.0, x), s.op(ops.FMIN, x, 1.0), 0.0)
    s.machine.saturated.add(result)
    return result


def is_nan(s: Step, x: Value) -> Value:
    return s.op(ops.NOT, s.op(ops.FEQ, x, x))


def float_operands(s: Step, count: int) -> list[Value]:
    return [flushed(s, x, "ftz" in s.modifiers) for x in _terms(s, count)]


def _finished(s: Step, result: Value) -> Value:
    result = flushed(s, result, s.take("ftz"))
    return saturated(s, result) if s.take("sat") else result


def finish(s: Step, result: Value) -> None:
    s.write(0, _finished(s, result))


def _terms(s: Step, count: int) -> list[Value]:
    type = s.type("f32", "f64")
    return [s.read(n + 1, type) for n in range(count)]


def _compute(s: Step, opcode: Opcode, *operands: Value) -> Value:
    """Applies the instruction's `.ftz` and `.sat` too, and writes its destination."""
    if s.machine.is_nvidia and (modes := list(iter(lambda: s.take("ftz", "sat"), None))):
        name = ".".join([_NAMES[opcode], "rn", *modes, operands[0].type.name])
        text = f"{name} {', '.join(f'${n}' for n in range(len(operands) + 1))};"
        result = s.op(ops.PTX, *operands, type=operands[0].type, attribute=text)
    else:
        given = [flushed(s, x, "ftz" in s.modifiers) for x in operands]
        # Not folded, so that a product of constants is fused like any other.
        result = _finished(s, s.builder.append(opcode, given, [given[0].type]).result)
    s.write(0, result)
    return result


def _factors(s: Step, x: Value) -> tuple[Value, Value] | None:
    if (negated := x.made_by(ops.FNEG)) and negated[0] in s.machine.factors:
        a, b = s.machine.factors[negated[0]]
        return s.op(ops.FNEG, a), b
    return s.machine.factors.get(x)


@handles("add", "sub", when=_is_plain_float)
def _add(s: Step) -> None:
    (a, b), subtracts = _terms(s, 2), s.opcode == "sub"

    def signed(x: Value) -> Value:
        return s.op(ops.FNEG, x) if subtracts else x

    may_fuse = not s.take("rn")
    if may_fuse and (factors := _factors(s, a)):
        _compute(s, ops.FMA, *factors, signed(b))
    elif may_fuse and (factors := _factors(s, b)):
        _compute(s, ops.FMA, signed(factors[0]), factors[1], a)
    else:
        _compute(s, ops.FSUB if subtracts else ops.FADD, a, b)


@handles("mul", when=_is_plain_float)
def _multiply(s: Step) -> None:
    (a, b), may_fuse = _terms(s, 2), not s.take("rn") and "sat" not in s.modifiers
    product = _compute(s, ops.FMUL, a, b)
    if may_fuse:
        s.machine.factors[product] = a, b


@handles("mad", "fma", when=_is_plain_float)
def _multiply_add(s: Step) -> None:
    s.take("rn")
    _compute(s, ops.FMA, *_terms(s, 3))


@handles("div", when=_is_plain_float)
def _divide(s: Step) -> None:
    s.need("rn", "approx", "full")
    finish(s, s.op(ops.FDIV, *float_operands(s, 2)))


@handles("neg", "abs", when=_is_plain_float)
def _change_sign(s: Step) -> None:
    finish(s, s.op(ops.FNEG if s.opcode == "neg" else ops.FABS, *float_operands(s, 1)))


def extreme(s: Step, a: Value, b: Value, least: bool, keeps_nan: object = False) -> Value:
    """`min` or `max`, for which -0 is less than +0."""
    result = s.op(ops.FMINNUM if least else ops.FMAXNUM, a, b)
    if keeps_nan:
        result = s.op(ops.SELECT, s.op(ops.OR, is_nan(s, a), is_nan(s, b)), np.nan, result)
    return result


@handles("min", "max", when=_is_plain_float)
def _min_max(s: Step) -> None:
    result, *others = float_operands(s, max(s.count - 1, 2))
    keeps_nan = s.take("NaN")
    for other in others:
        result = extreme(s, result, other, s.opcode == "min", keeps_nan)
    finish(s, result)


@handles("rcp", "sqrt", "rsqrt")
def _root(s: Step) -> None:
    s.need("rn", "approx")
    (x,) = float_operands(s, 1)
    if s.opcode != "rcp":
        x = s.op(ops.SQRT, x)
    finish(s, x if s.opcode == "sqrt" else s.op(ops.FDIV, 1.0, x))


@handles(*_MATH)
def _approximation(s: Step) -> None:
    s.need("approx")
    # Two to a subnormal power is one, flushed or not.
    operands = _terms(s, 1) if s.opcode == "ex2" else float_operands(s, 1)
    finish(s, s.op(ops.MATH, *operands, attribute=_MATH[s.opcode]))


@handles("copysign")
def _copysign(s: Step) -> None:
    sign, magnitude = float_operands(s, 2)
    s.write(0, s.op(ops.COPYSIGN, magnitude, sign))


@handles("testp")
def _classify(s: Step) -> None:
    kind = s.need("finite", "infinite", "number", "notanumber", "normal", "subnormal")
    (x,) = float_operands(s, 1)
    size = s.op(ops.FABS, x)
    tiny = constant(x.type, float(np.finfo(np.float64 if x.type is F64 else np.float32).tiny))
    finite = s.op(ops.FLT, size, np.inf)
    subnormal = s.op(ops.AND, s.op(ops.FLT, 0.0, size), s.op(ops.FLT, size, tiny))
    tests = {
        "finite": finite,
        "infinite": s.op(ops.FEQ, size, np.inf),
        "number": s.op(ops.FEQ, x, x),
        "notanumber": is_nan(s, x),
        # PTX counts the zeros as normal.
        "normal": s.op(ops.AND, finite, s.op(ops.NOT, subnormal)),
        "subnormal": subnormal,
    }
    s.write(0, tests[kind])

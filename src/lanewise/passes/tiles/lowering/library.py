"""The functions of MLIR's `math` dialect and of NVIDIA's libdevice, by C's names."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial

from lanewise.ir import ops
from lanewise.ir.expression import Expr, Operand, apply, copysign, rint, select, sqrt
from lanewise.ir.types import F32, F64, I32, I64, Type

Formula = Callable[..., Expr]


def call(name: str, *operands: Operand) -> Expr:
    model = next(x for x in operands if isinstance(x, Expr))
    values = (model.like(x).value for x in operands)
    return Expr(model.builder, model.builder.value(ops.MATH, *values, attribute=name))


def high_product(a: Expr, b: Expr) -> Expr:
    """The upper half of the product of two unsigned integers."""
    if a.type is not I64:
        product = a.convert(ops.ZEXT, I64) * b.convert(ops.ZEXT, I64)
        return (product >> a.type.bits).convert(ops.TRUNC, a.type)
    (a_low, a_high), (b_low, b_high) = ((x & 0xFFFFFFFF, x >> 32) for x in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 32)
    return a_high * b_high + (middle >> 32) + (a_low * b_high + (middle & 0xFFFFFFFF) >> 32)


def _signed_high_product(a: Expr, b: Expr) -> Expr:
    return high_product(a, b) - select(a < 0, b, 0) - select(b < 0, a, 0)


def _round(x: Expr) -> Expr:
    """Halves go away from zero."""
    whole = apply(ops.FTRUNC, x)
    return select(abs(x - whole) >= 0.5, whole + copysign(1.0, x), whole)


def _as_integer(truth: Expr) -> Expr:
    return truth.convert(ops.ZEXT, I32)


def _scaled(x: Expr, exponent: Expr) -> Expr:
    """In float64, and in three steps, each of which is a normal number."""
    left = apply(ops.MAX, apply(ops.MIN, exponent, 2200), -2200).convert(ops.SEXT, I64)
    product = x if x.type is F64 else x.convert(ops.FCAST, F64)
    third = apply(ops.FLOORDIV, left, 3)
    for part in third, third, left - 2 * third:
        product *= (part + 1023 << 52).as_float()
    return product


def _to_integer(whole: Formula, opcode: ops.Opcode, type: Type) -> Formula:
    return lambda x: whole(x).convert(opcode, type)


def _unary(opcode: ops.Opcode) -> Formula:
    return partial(apply, opcode)


_WHOLE = {"rn": rint, "rz": _unary(ops.FTRUNC), "rd": _unary(ops.FLOOR), "ru": _unary(ops.CEIL)}
_INTEGERS = {
    "int": (ops.FTOSI, I32),
    "uint": (ops.FTOUI, I32),
    "ll": (ops.FTOSI, I64),
    "ull": (ops.FTOUI, I64),
}
_PLAIN = (ops.FABS, ops.SQRT, ops.FLOOR, ops.CEIL, ops.RINT, ops.FMA, ops.COPYSIGN, ops.BREV)

_FUNCTIONS: dict[str, Formula] = {
    **{name: partial(call, name) for name in ops.MATH_FUNCTIONS},
    **{op.name: _unary(op) for op in (*_PLAIN, ops.CLZ, ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV)},
    **{f"d{op.name[1:]}": _unary(op) for op in (ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV)},
    "trunc": _WHOLE["rz"],
    "nearbyint": rint,
    "round": _round,
    "fdivide": _unary(ops.FDIV),
    **dict.fromkeys(("fsqrt", "dsqrt"), sqrt),
    **dict.fromkeys(("frcp", "drcp"), lambda x: 1 / x),
    **dict.fromkeys(("rsqrt", "frsqrt"), lambda x: 1 / sqrt(x)),
    **dict.fromkeys(("abs", "llabs"), lambda x: apply(ops.MAX, x, 0 - x)),
    **dict.fromkeys(("ldexp", "scalbn"), _scaled),
    **dict.fromkeys(("mulhi", "mul64hi"), _signed_high_product),
    **dict.fromkeys(("umulhi", "umul64hi"), high_product),
    **dict.fromkeys(("finite", "isfinite"), lambda x: _as_integer(abs(x) < math.inf)),
    **dict.fromkeys(("float_as_int", "float_as_uint", "double_as_longlong"), Expr.bits),
    **dict.fromkeys(("int_as_float", "uint_as_float", "longlong_as_double"), Expr.as_float),
    **{
        f"{source}2{name}_{mode}": _to_integer(whole, *conversion)
        for source in ("float", "double")
        for name, conversion in _INTEGERS.items()
        for mode, whole in _WHOLE.items()
    },
    "isnan": lambda x: _as_integer(~x.equals(x)),
    "isinf": lambda x: _as_integer(abs(x).equals(math.inf)),
    "signbit": lambda x: _as_integer(x.bits() < 0),
    "llrint": _to_integer(rint, ops.FTOSI, I64),
    "llround": _to_integer(_round, ops.FTOSI, I64),
    "exp10": partial(call, "pow", 10.0),
    "powi": lambda x, n: call("pow", x, n.convert(ops.SITOF, x.type)),
    "rcbrt": lambda x: 1 / call("cbrt", x),
    "rhypot": lambda x, y: 1 / call("hypot", x, y),
    "normcdf": lambda x: 0.5 * call("erfc", x * -math.sqrt(0.5)),
    "fdim": lambda x, y: select(x <= y, 0.0, x - y),
    "saturate": lambda x: apply(ops.FMIN, apply(ops.FMAX, x, 0.0), 1.0),
    "popc": _unary(ops.POPCOUNT),
    "ffs": lambda x: select(x.equals(0), 0, apply(ops.CTZ, x) + 1),
    "int2float": lambda x: x.convert(ops.SITOF, F32),
    "int2double": lambda x: x.convert(ops.SITOF, F64),
}


def library_function(symbol: str) -> Formula | None:
    """A suffix for the type says nothing that the operands do not, and fast may be exact."""
    full = re.sub(r"^(math\.|__nv_(fast_)?)", "", symbol)
    name = full.removesuffix("_rn")
    spellings = full, name, *(name.removesuffix(suffix) for suffix in ("f", "d", "ll"))
    return next((_FUNCTIONS[x] for x in spellings if x in _FUNCTIONS), None)

"""`cuda.fp16`: the usual operations by other names, with operands that become float16."""

from __future__ import annotations

from functools import partial

from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.intrinsics import NAMED, Namespace, intrinsic
from lanewise.frontend.python.promotion import BOOLEAN, FLOAT16
from lanewise.frontend.python.terms import Scalar, Term, scalar

_OPERATORS = "add", "sub", "mul", "neg", "eq", "ne", "lt", "le", "gt", "ge"
_AS_IN_MATH = "sin", "cos", "tanh", "log", "log2", "log10", "exp", "exp2", "sqrt", "floor", "ceil"
_MEANINGS = {
    **{name: f"operator.{name}" for name in _OPERATORS},
    **{name: f"math.{name}" for name in (*_AS_IN_MATH, "trunc")},
    **{name: f"cuda.libdevice.{name}" for name in ("exp10", "rsqrt", "rint", "fma")},
    **{name: name for name in ("abs", "min", "max")},
    "div": "operator.truediv",
    "rcp": "np.reciprocal",
    "tanh_approx": "math.tanh",
}


def _in_halves(meaning: str, emit: Emitter, *operands: Scalar) -> Term:
    halves = [emit.converted(operand, FLOAT16) for operand in operands]
    result = scalar(NAMED[meaning].apply(emit, halves, {}), "the result")
    return result if result.dtype == BOOLEAN else emit.converted(result, FLOAT16)


Namespace("cuda.fp16")
for _name, _meaning in _MEANINGS.items():
    intrinsic(f"cuda.fp16.h{_name}")(partial(_in_halves, _meaning))

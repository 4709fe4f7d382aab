"""`cuda.libdevice`: each function has fixed types, and means the same as some other."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.formulas import libdevice
from lanewise.frontend.python.intrinsics import NAMED, Namespace, intrinsic
from lanewise.frontend.python.promotion import FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64, DType
from lanewise.frontend.python.terms import Scalar, Static, Term
from lanewise.ir import ops

Meaning = str | Callable[..., Any]
"""The name of an intrinsic, or a formula."""

_AS_IN_MATH = *ops.MATH_FUNCTIONS, "sqrt", "fabs", "copysign", "floor", "ceil", "trunc"
_FORMULAS = (
    *("rsqrt", "rcbrt", "exp10", "sincos", "sinpi", "cospi", "sincospi"),
    *("normcdf", "fdim", "round"),
)
_ON_FLOATS: dict[str, Meaning] = {
    **{name: f"math.{name}" for name in (*_AS_IN_MATH, "frexp", "modf", "ldexp")},
    **{name: getattr(libdevice, name) for name in _FORMULAS},
    **dict.fromkeys(("rint", "nearbyint"), "np.rint"),
    "tgamma": "math.gamma",
    "scalbn": "math.ldexp",
    "fma": "cuda.fma",
    "fmin": "min",
    "fmax": "max",
}
_FAST = "sin", "cos", "tan", "sincos", "exp", "exp10", "log", "log2", "log10", "pow"
_ON_INTEGERS: dict[DType, dict[str, Meaning]] = {
    INT32: {
        **{name: name for name in ("abs", "min", "max")},
        **{name: f"cuda.{name}" for name in ("brev", "clz", "ffs", "popc")},
        **{name: getattr(libdevice, name) for name in ("sad", "hadd", "rhadd", "mulhi")},
    },
    UINT32: {
        **{f"u{name}": name for name in ("min", "max")},
        **{f"u{name}": getattr(libdevice, name) for name in ("hadd", "rhadd", "mulhi")},
    },
    INT64: {
        **{f"ll{name}": name for name in ("abs", "min", "max")},
        **{f"{name}ll": f"cuda.{name}" for name in ("brev", "clz", "ffs", "popc")},
    },
    UINT64: {f"ull{name}": name for name in ("min", "max")},
}
_BITCASTS = {
    "float_as_int": (FLOAT32, INT32),
    "int_as_float": (INT32, FLOAT32),
    "double_as_longlong": (FLOAT64, INT64),
    "longlong_as_double": (INT64, FLOAT64),
}


def _call(meaning: Meaning, dtype: DType, emit: Emitter, *operands: Scalar) -> Term:
    def typed(term: Term) -> Term:
        if not isinstance(term, Scalar):
            return tuple(map(typed, term)) if isinstance(term, tuple) else term
        return (
            emit.converted(term, dtype) if (term.dtype.kind == "f") == (dtype.kind == "f") else term
        )

    count = 1 if meaning == "math.ldexp" else len(operands)
    given = [*(emit.converted(x, dtype) for x in operands[:count]), *operands[count:]]
    if isinstance(meaning, str):
        return typed(NAMED[meaning].apply(emit, given, {}))
    return typed(emit.inline(meaning, *given))


def _bitcast(source: DType, target: DType, emit: Emitter, x: Scalar) -> Any:
    return NAMED["view"].apply(emit, [emit.converted(x, source), Static(target)], {})


def _define(name: str, meaning: Meaning, dtype: DType) -> None:
    intrinsic(f"cuda.libdevice.{name}")(partial(_call, meaning, dtype))


Namespace("cuda.libdevice")
for _name, _meaning in _ON_FLOATS.items():
    _define(_name, _meaning, FLOAT64)
    _define(f"{_name}f", _meaning, FLOAT32)
for _name in _FAST:
    _define(f"fast_{_name}f", _ON_FLOATS[_name], FLOAT32)
_define("fast_fdividef", libdevice.fdivide, FLOAT32)
_define("saturatef", libdevice.saturate, FLOAT32)
for _dtype, _meanings in _ON_INTEGERS.items():
    for _name, _meaning in _meanings.items():
        _define(_name, _meaning, _dtype)
for _name, _types in _BITCASTS.items():
    intrinsic(f"cuda.libdevice.{_name}")(partial(_bitcast, *_types))

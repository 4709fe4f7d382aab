"""Replaces each `math` op with the ops that compute it."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.backend.math import (
    error_function,
    exact,
    exponential,
    gamma,
    hyperbolic,
    inverse_trigonometric,
    logarithm,
    power,
    trigonometric,
)
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import Kernel, Region

_FORMULAS: dict[str, Callable[..., Expr]] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log10": logarithm.log10,
    "log1p": logarithm.log1p,
    "pow": power.pow,
    "cbrt": power.cbrt,
    "hypot": power.hypot,
    "sin": trigonometric.sin,
    "cos": trigonometric.cos,
    "tan": trigonometric.tan,
    "asin": inverse_trigonometric.asin,
    "acos": inverse_trigonometric.acos,
    "atan": inverse_trigonometric.atan,
    "atan2": inverse_trigonometric.atan2,
    "sinh": hyperbolic.sinh,
    "cosh": hyperbolic.cosh,
    "tanh": hyperbolic.tanh,
    "asinh": hyperbolic.asinh,
    "acosh": hyperbolic.acosh,
    "atanh": hyperbolic.atanh,
    "erf": error_function.erf,
    "erfc": error_function.erfc,
    "tgamma": gamma.tgamma,
    "lgamma": gamma.lgamma,
    "fmod": exact.fmod,
    "remainder": exact.remainder,
    "nextafter": exact.nextafter,
}


def expand_math(kernel: Kernel) -> None:
    """Leaves no `math` op in the kernel. Their operands must be scalars, not tiles."""
    _expand(kernel.body)


def _expand(region: Region) -> None:
    original, region.ops = region.ops, []
    for op in original:
        if op.opcode is ops.MATH:
            builder = Builder(region, op.location)
            result = _FORMULAS[op.attribute](*(Expr(builder, value) for value in op.operands))
            builder.define(op.results, [result.value])
        else:
            region.ops.append(op)
            for inner in op.regions:
                _expand(inner)

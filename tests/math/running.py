"""Runs one expanded function over arrays."""

import numpy as np

from lanewise.backend.math import expand_math
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.interpreter import interpret
from lanewise.ir.nodes import Kernel, constant
from lanewise.ir.types import GLOBAL, I64, SCALARS
from lanewise.ir.verifier import verify


def elementwise_kernel(name, type, lanes):
    """`out[i] = name(x[i], ...)`, with `out` last, in one warp."""
    builder = Builder()
    thread = builder.value(ops.SEXT, builder.value(ops.THREAD_IDX, attribute=0), type=I64)
    offset = builder.value(ops.MUL, thread, constant(I64, type.size))
    *inputs, out = (
        builder.value(
            ops.OFFSET,
            builder.value(ops.PARAM, type=GLOBAL, attribute=ops.Parameter(n, f"array{n}")),
            offset,
        )
        for n in range(ops.MATH_FUNCTIONS[name] + 1)
    )
    operands = [builder.value(ops.LOAD, pointer, type=type) for pointer in inputs]
    builder.effect(ops.STORE, out, builder.value(ops.MATH, *operands, attribute=name))
    builder.effect(ops.YIELD)
    return Kernel(name, builder.region, (lanes, 1, 1), warp_size=lanes)


def evaluate(name, *arguments):
    out = np.empty_like(arguments[0])
    kernel = elementwise_kernel(name, SCALARS[f"f{8 * out.itemsize}"], len(out))
    expand_math(kernel)
    verify(kernel)
    interpret(kernel, (1, 1, 1), [*arguments, out])
    return out

"""Runs one function over arrays, as native code."""

from functools import cache

import numpy as np

from lanewise.errors import NOWHERE
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, constant
from lanewise.ir.types import GLOBAL, I64, SCALARS
from lanewise.runtime.dispatch import Dispatcher

LANES = 32


@cache
class Elementwise(Dispatcher):
    """`out[i] = name(x[i], ...)`, with `out` last."""

    location = NOWHERE

    def __init__(self, name):
        super().__init__()
        self.name = name

    def accept(self, arguments):
        return dict(zip("abc", arguments, strict=False))

    def translate(self, types, setting):
        builder, element = Builder(), SCALARS[f"f{8 * types[0].dtype.itemsize}"]
        parameters = [
            builder.value(ops.PARAM, type=type, attribute=ops.Parameter(n, f"p{n}"))
            for n, type in enumerate([GLOBAL, I64, I64] * len(types))
        ]
        addresses = parameters[::3]
        for position, step in (ops.BLOCK_IDX, LANES), (ops.THREAD_IDX, 1):
            index = builder.value(ops.SEXT, builder.value(position, attribute=0), type=I64)
            offset = builder.value(ops.MUL, index, constant(I64, step * element.size))
            addresses = [builder.value(ops.OFFSET, address, offset) for address in addresses]
        operands = [builder.value(ops.LOAD, address, type=element) for address in addresses[:-1]]
        result = builder.value(ops.MATH, *operands, attribute=self.name)
        builder.effect(ops.STORE, addresses[-1], result)
        builder.effect(ops.YIELD)
        return Kernel(self.name, builder.region, setting.block)


def evaluate(name, *arguments):
    count = len(arguments[0])
    padded = [np.pad(argument, (0, -count % LANES)) for argument in arguments]
    out = np.empty_like(padded[0])
    Elementwise(name)[len(out) // LANES, LANES](*padded, out)
    return out[:count]

"""Divisions and conversions that vectors do in float64 agree with the op table, at every edge."""

import itertools

import numpy as np
import pytest
from ptx.support import evaluated

from lanewise import cuda
from lanewise.ir import ops
from lanewise.ir.types import F64, I32, I64

NEAR = [sign * 2**bits + n for bits in range(64) for sign in (1, -1) for n in (-1, 0, 1)]


def whole_warps(numbers, dtype):
    return np.resize(np.array(numbers).astype(dtype), -(-len(numbers) // 32) * 32)


def test_divisions_in_c():
    edges = [0, 1, -1, 2, -3, 7, 2**16 + 1, 2**31 - 2, 2**31 - 1, -(2**31), 1 - 2**31]
    a, b = (whole_warps(x, "i4") for x in zip(*itertools.product(edges, edges), strict=True))
    texts = {f"{name}.{x}32 d32, a, b": x + name for name in ("div", "rem") for x in "su"}
    for text, actual in evaluated(texts, a, b).items():
        assert (actual.astype("i4") == ops.OPCODES[texts[text]].apply(I32, None, a, b)).all(), text


def test_divisions_in_python_are_of_64_bits():
    @cuda.jit
    def divide(a, b, out):
        i = cuda.grid(1)
        out[i] = divmod(a[i], b[i])

    edges = [0, 1, -1, 3, -7, 2**31 - 1, -(2**31), 1 - 2**31]
    a, b = (np.array(x, "i4") for x in zip(*itertools.product(edges, edges), strict=True))
    divide[1, 64](a, b, out := np.zeros((64, 2), int))
    pairs = zip(a.tolist(), b.tolist(), strict=True)
    assert out.tolist() == [list(divmod(x, y)) if y else [0, 0] for x, y in pairs]


@pytest.mark.parametrize("real", ["f4", "f8"])
def test_conversions(real):
    @cuda.jit
    def convert(x, n, signed, unsigned, reals):
        i = cuda.grid(1)
        signed[i], unsigned[i], reals[i] = x[i], x[i], n[i]

    x = whole_warps([x * y for x in map(float, NEAR) for y in (1, 0.7, 3)] + [np.nan, np.inf], real)
    x = x[np.argsort(abs(x))]
    n = np.resize([I64.wrap(number) for number in [*NEAR, *(x * 1025 for x in NEAR)]], x.size)
    signed, unsigned, reals = (np.zeros(x.size, dtype) for dtype in ("i8", "u8", "f8"))
    convert[x.size // 32, 32](x, n, signed, unsigned, reals)
    assert (signed == ops.FTOSI.apply(I64, None, x)).all()
    assert (unsigned.view("i8") == ops.FTOUI.apply(I64, None, x)).all()
    assert (reals == ops.SITOF.apply(F64, None, n)).all()

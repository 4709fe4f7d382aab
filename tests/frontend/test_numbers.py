"""Numba's result types, and the values of operators, casts and library functions."""

import math

import numpy as np
import pytest

from lanewise.ir.signature import ELEMENT_TYPES
from tests.frontend.support import NAMES, defined, values_of

ONES = {dtype.str[1:]: dtype.type(1) for dtype in ELEMENT_TYPES}

RESULT_TYPES = {
    "bool": ["b1 & b1", "~b1", "not f4", "i4 < u8", "math.isnan(f4)", "cuda.any_sync(1, i4)"],
    "int32": [
        *("cuda.threadIdx.x", "cuda.laneid", "cuda.warpsize", "max(i4, i2)", "abs(i4)", "int(i4)"),
        *("cuda.ballot_sync(1, b1)", "cuda.popc(i4)", "math.frexp(f8)[1]", "np.add(i4, u1)"),
        *("cuda.syncthreads_count(b1)", "cuda.shfl_sync(1, i4, 0)", "i4 if b1 else u2"),
    ],
    "int64": [
        *("1", "cuda.grid(1)", "i4 + i4", "b1 + b1", "u8 + 1", "u4 * i1", "i1 << u8", "-i4"),
        *("int(f4)", "round(f4)", "i4 ** i4", "i4 if b1 else u4", "len((1, 2))", "np.floor(i8)"),
    ],
    "uint32": ["cuda.activemask()", "cuda.ffs(i8)", "cuda.brev(u4)", "types.uint32(f8)"],
    "uint64": ["u1 + u1", "~u4", "-u4", "u1 >> 1", "u4 // u2", "2**63", "warp.ballot(b1)"],
    "float32": [
        *("f4 * f4", "f4 + i2", "f4 / u1", "f4 ** 2", "float(f4)", "math.floor(f4)", "-f4"),
        *("math.sqrt(f4)", "round(f4, 1)", "np.maximum(f4, 0)", "np.sqrt(i2)", "type(f4)(i8)"),
    ],
    "float64": [
        *("1.0", "f4 * 2", "f4 + 0.5", "f4 + i4", "i2 / i2", "math.sqrt(i2)", "float(i1)"),
        *("max(f4, 0)", "0 if b1 else f4", "u8 if b1 else i8", "math.pow(f4, 2)", "sum((f4, f4))"),
    ],
}


@pytest.mark.parametrize("name", RESULT_TYPES)
def test_result_types(run, name):
    questions = [f"isinstance({text}, np.{name})" for text in RESULT_TYPES[name]]
    assert values_of(run, questions, bool, **ONES) == dict.fromkeys(questions, True)


def test_a_variable_widens_for_the_whole_loop(run):
    def kernel(a, out):
        total, narrow = 0, np.float32(0)
        for x in a:
            total += x
            narrow += x
        out[0], out[1] = total, narrow

    out = np.zeros(2)
    run(kernel, 1, 1, np.array([2**24, 1, 1], np.float32), out)
    assert out.tolist() == [2**24 + 2, 2**24]


def _in_python(expressions, **arguments):
    return {text: eval(text, NAMES | arguments) for text in expressions}


@pytest.mark.parametrize(("x", "y"), [(7, 2), (-7, 2), (7, -2), (-8, -2), (0, 5)])
def test_integer_operators_agree_with_python(run, x, y):
    expressions = [
        *(f"x {symbol} y" for symbol in "+ - * // % & | ^ < <= > >= == !=".split()),
        *("x << 3", "x >> 1", "x ** 3", "y ** abs(x)", "~x", "min(x, y, 1)", "max((x, y))"),
        *("divmod(x, y)[1]", "operator.sub(x, y)", "np.fmod(x, y)", "np.sign(x)", "np.square(y)"),
        *("np.clip(x, -1, 3)", "np.logical_xor(x, y)", "abs(x).bit_count()", "any((x, 0))"),
    ]
    assert values_of(run, expressions, np.int64, x=x, y=y) == _in_python(expressions, x=x, y=y)


@pytest.mark.parametrize(("x", "y"), [(7.5, 2.0), (-7.5, 2.0), (2.5, -0.1), (1e20, 3.0)])
def test_float_operators_agree_with_python(run, x, y):
    expressions = [
        *(f"x {symbol} y" for symbol in "+ - * / // % < <= ==".split()),
        *("x ** 2", "round(y)", "round(x / 7, 2)", "int(y)", "math.fmod(x, y)", "np.round(x)"),
        *("math.copysign(x, y)", "math.modf(x)[0]", "math.frexp(x)[0]", "math.frexp(x)[1]"),
        *("math.ldexp(y, -1070)", "math.ceil(y)", "math.trunc(x)", "math.nextafter(x, y)"),
        *("np.sign(x)", "np.signbit(y)", "np.reciprocal(x)", "math.remainder(x, y)"),
    ]
    assert values_of(run, expressions, float, x=x, y=y) == _in_python(expressions, x=x, y=y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_functions(run, dtype):
    names = (
        "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh "
        "asinh atanh fabs degrees radians"
    ).split()
    expressions = [
        *(f"{module}.{name}(x)" for name in names for module in ("math", "np")),
        *(f"math.{name}(x)" for name in ("erf", "erfc", "gamma", "lgamma")),
        *("math.acosh(y)", "math.atan2(x, y)", "math.hypot(x, y)", "math.pow(x, y)", "x ** y"),
        *("y ** -2", "np.arctan2(x, y)", "np.power(x, y)", "math.pi * x"),
    ]
    tolerance = 8 * float(np.finfo(dtype).eps)
    expected = pytest.approx(_in_python(expressions, x=0.375, y=2.5), rel=tolerance)
    assert values_of(run, expressions, float, x=dtype(0.375), y=dtype(2.5)) == expected


def test_integers_where_python_differs(run):
    expected = {
        "big + big": 2**32 - 2,
        "np.int32(big + big)": -2,
        "np.uint8(big)": 255,
        "lowest - 1": 2**63 - 1,
        "big // zero": 0,
        "big % zero": 0,
        "lowest // (zero - 1)": 0,
        "big ** (zero - 1)": 0,
        "highest > zero - 1": 1,
        "highest == zero - 1": 0,
        "highest >> 63": 1,
        "np.int16(zero - 2.9)": -2,
        "np.float32(1).view(np.int32)": 0x3F800000,
        "np.iinfo(np.int16).max": 32767,
    }
    arguments = {"big": np.int32(2**31 - 1), "lowest": -(2**63), "highest": np.uint64(2**64 - 1)}
    assert values_of(run, expected, np.int64, zero=0, **arguments) == expected


def test_infinities_and_nan(run):
    expected = {
        "1 / zero": math.inf,
        "-1 // zero": -math.inf,
        "math.isnan(zero / zero)": 1,
        "nan != nan": 1,
        "nan >= zero": 0,
        "bool(nan)": 1,
        "max(nan, zero)": 0,
        "np.fmin(zero, nan)": 0,
        "np.isnan(np.minimum(zero, nan))": 1,
        "math.isinf(float('-inf'))": 1,
        "math.isfinite(np.finfo(np.float32).max)": 1,
    }
    assert values_of(run, expected, float, zero=0.0, nan=math.nan) == expected


def test_bit_intrinsics(run):
    expected = {
        "cuda.popc(x)": 2,
        "cuda.popc(np.int32(-1))": 32,
        "cuda.clz(x)": 26,
        "cuda.clz(x + 0)": 58,
        "cuda.clz(np.uint32(x - x))": 32,
        "cuda.ffs(x)": 4,
        "cuda.ffs(x - x)": 0,
        "cuda.brev(x)": 0x14000000,
        "cuda.brev(np.uint64(x))": 0x14 << 56,
        "cuda.selp(x > 40, 1, 2)": 2,
    }
    assert values_of(run, expected, np.int64, x=np.uint32(0b101000)) == expected


def test_only_a_product_written_in_a_sum_is_fused(run):
    error = 2.0**-54
    expected = {
        "x * y - 1": error,
        "1 - x * y": -error,
        "-1 + x * y": error,
        "x * y - x * y": error,
        "cuda.fma(x, y, -1.0)": error,
        "float(x * y) - 1": 0,
        "(product := x * y) - 1": 0,
        "np.float32(x) * np.float32(y) - 1.0": 0,
    }
    assert values_of(run, expected, float, x=0.1, y=10.0) == expected


def test_fusing_does_not_depend_on_what_is_constant(run):
    def kernel(out):
        x, y = 0.1, 10.0
        out[0] += x * y

    out = np.array([-1.0])
    run(kernel, 1, 1, out)
    assert out[0] == 2.0**-54


def test_a_sum_may_have_many_terms(run):
    out = np.zeros(1, np.int64)
    run(defined(f"def kernel(out, x):\n    out[0] = {' + '.join(['x'] * 600)}"), 1, 1, out, 2)
    assert out[0] == 1200

"""Complex numbers, float16, records, and the libraries that are written as formulas."""

import cmath
import math

import numpy as np
import pytest

import lanewise
from lanewise import cuda, types
from lanewise.frontend.python.library.complexes import FUNCTIONS
from tests.frontend.support import assert_like_python, values_of

POINT = np.dtype([("tag", "i1"), ("at", "f8", (2,)), ("charge", "c8"), ("name", "S3")])


def test_complex_arithmetic_is_pythons(run):
    def kernel(z, out):
        total = 0
        for item in z:
            total += item * item.conjugate() - 2 * item / (1 + 2j)
        out[0], out[1], out[2] = total, -(z[0] ** 2), complex(z[1].imag, abs(z[1]))
        out[3] = z[0] == z[1] or z[0] != 1 + 2j
        out.imag[4] = z.real[1]

    z, out, expected = np.array([1 + 2j, 3 - 4j]), np.ones(5, complex), np.ones(5, complex)
    kernel(z, expected)
    run(kernel, 1, 1, z, out)
    np.testing.assert_allclose(out, expected, rtol=1e-15)


def test_cmath_keeps_to_its_side_of_each_branch_cut():
    functions = tuple(getattr(cmath, name) for name in (*FUNCTIONS, "log"))

    @cuda.jit
    def unrolled(z, out):
        column = 0
        for function in cuda.literal_unroll(functions):
            out[cuda.grid(1), column] = function(z[cuda.grid(1)])
            column += 1

    parts = -3, -0.5, -0.0, 0.0, 1e-9, 0.5, 3
    z = np.array([complex(x, y) for x in parts for y in parts if x or y])
    unrolled[1, len(z)](z, out := np.zeros((len(z), len(functions)), complex))
    np.testing.assert_allclose(out, [[f(complex(x)) for f in functions] for x in z], rtol=1e-14)


def test_complex_arguments_keep_their_width():
    @cuda.jit
    def kernel(z, out):
        out[0] = z / types.float32(3)

    for z in np.complex64(1 + 1j), 1 + 1j:
        kernel[1, 1](z, out := np.zeros(1, complex))
        assert out[0] == complex(z.real / 3, z.imag / 3)


def test_a_complex_number_does_not_lose_its_imaginary_part_unseen(translated):
    def kernel(z, out):
        out[0] = z[0]

    with pytest.raises(lanewise.CompileError, match="must be a real number, not complex128"):
        translated(kernel, np.zeros(1, complex), np.zeros(1))


def test_float16_rounds_after_each_operation(run):
    def kernel(a, b, wide, out):
        for i in range(len(a)):
            out[i, 0], out[i, 1] = a[i] * b[i] - a[i], -a[i] / b[i]
            out[i, 2], out[i, 3] = np.float16(wide[i]), a[i].view(np.int16)

    a, b = np.random.default_rng(0).normal(size=(2, 8)).astype(np.float16)
    # Just past a tie, where rounding to float32 first would make one.
    wide = 1 + 2.0**-11 + 2.0**-40 * np.arange(-4, 4)
    assert_like_python(run, kernel, a, b, wide, np.zeros((8, 4)))


def test_a_float16_argument_and_its_functions():
    @cuda.jit
    def kernel(x, out):
        out[0], out[1] = cuda.fp16.hfma(x, x, x), math.sqrt(x) * x

    x = np.float16(3.3)
    kernel[1, 1](x, out := np.zeros(2))
    assert out.tolist() == [np.float16(float(x) ** 2 + float(x)), np.sqrt(x) * x]


@pytest.mark.parametrize("align", [False, True])
def test_records(align):
    def kernel(points, one):
        points[0] = points[1]
        points[1].tag += 1
        points[1]["at"][1] = one.at[0] * 2
        points.charge[2] = points[0].charge * 1j
        one.tag = 9

    points = np.zeros(3, np.dtype(POINT.descr, align=align)).view(np.recarray)
    points[1] = 4, (1.5, 2.5), 1 + 2j, b"abc"
    expected = points.copy()
    kernel(expected, expected[0])
    with lanewise.options(check=True):
        cuda.jit(kernel)[1, 1](points, points[0])
    np.testing.assert_array_equal(points, expected)


def test_records_of_one_size_get_code_of_their_own():
    @cuda.jit
    def kernel(records):
        records[0].x = 7

    for fields in [("x", "i4"), ("y", "i4")], [("y", "i4"), ("x", "f4")]:
        kernel[1, 1](records := np.zeros(1, fields))
        assert (records["x"][0], records["y"][0]) == (7, 0)


def test_library_functions(run):
    expected = {
        "cuda.libdevice.rsqrtf(x)": 0.5,
        "cuda.libdevice.round(-2.5)": -3,
        "cuda.libdevice.sinpi(x + 0.5)": 1,
        "cuda.libdevice.cospi(x + 0.5)": 0,
        "cuda.libdevice.ldexpf(x, 3)": 32,
        "cuda.libdevice.frexp(x)[1]": 3,
        "cuda.libdevice.mulhi(1 << 30, -8)": -2,
        "cuda.libdevice.float_as_int(x)": 0x40800000,
        "cuda.float32x3(cuda.int2(x, 2.5), 3).y": 2,
        "np.var(a)": 1.25,
        "np.count_nonzero(a)": 3,
        "np.nanmean(gaps)": 2,
        "a.reshape(int(-x // 4), 2).shape[0]": 2,
    }
    arrays = {"a": np.arange(4), "gaps": np.array([1, np.nan, 3])}
    assert values_of(run, list(expected), np.float64, x=np.float64(4), **arrays) == expected

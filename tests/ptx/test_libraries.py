"""Kernels that use NVIDIA's device libraries."""

import re

import numpy as np
import pytest
from ptx.support import module

import lanewise


@pytest.fixture
def m():
    return module("libraries.cu")


def numbers(shape, dtype=np.int32, limit=1000):
    return np.random.default_rng(np.prod(shape)).integers(-limit, limit, shape).astype(dtype)


@pytest.mark.parametrize("width", [32, 64])
def test_cooperative_tiles(m, width):
    x, (sums, neighbours) = numbers((8, 8)), np.zeros((2, 8, 8), np.int32)
    with lanewise.options(warp_size=width):
        m["tiles"][1, 64](x, sums, neighbours)
    assert (sums == x.sum(1, keepdims=True)).all()
    assert (neighbours == x[:, [*range(1, 8), 7]]).all()


def test_a_tile_of_several_warps(m):
    x = numbers((3, 64))
    expected = x.max(1, keepdims=True)
    m["wide_tiles"][1, 192](x)
    assert (x == expected).all()


def test_cub_reductions_and_scans(m):
    x, (block, warps, scanned) = numbers(128), (np.zeros(n, np.int32) for n in (1, 4, 128))
    m["cub_sums"][1, 128](x, block, warps, scanned)
    assert block == x.sum() and (warps == x.reshape(4, 32).sum(1)).all()
    assert (scanned == x.cumsum()).all()


def test_cub_sort(m):
    x = numbers(128, limit=2**31)
    expected = np.sort(x)
    m["cub_sort"][1, 64](x)
    assert (x == expected).all()


def test_half(m):
    x, y, count = numbers(128, np.float16) / 7, np.ones(128, np.float16), np.zeros(2, np.float16)
    m["half_axpy"][1, 64](np.float16(0.3), x, y, count)
    assert (y == (np.float64(np.float16(0.3)) * x + 1).astype(np.float16)).all()
    assert count.tolist() == [32, 32]


def test_bfloat16(m):
    x = np.array([3, 1 + 2**-8, 1 + 3 * 2**-8, 17], np.float32)
    m["bfloat_square"][1, 4](x)
    assert x.tolist() == [9, 1, 1 + 2**-5, 288]


@pytest.mark.parametrize(
    ("name", "shape", "types", "orders"),
    [
        ("half", (16, 16, 16), ("f2", "f4"), "CC"),
        ("tall", (32, 8, 16), ("f2", "f2"), "FF"),
        ("bytes", (8, 32, 16), ("i1", "i4"), "CF"),
        ("double", (8, 8, 4), ("f8", "f8"), "CF"),
    ],
)
def test_wmma(m, name, shape, types, orders):
    (rows, columns, depth), (given, summed) = shape, types
    a, b = numbers((rows, depth), given, 8), numbers((columns, depth), given, 7).T
    c = numbers((rows, columns), summed, 50)
    expected = a.astype(float) @ b + c + 1
    m[f"wmma_{name}"][1, 32](a.copy(orders[0]), b.copy(orders[1]), c)
    assert (c == expected).all()


def test_an_asynchronous_copy_pads_with_zeros(m):
    x, out = numbers((32, 4), np.float32), np.zeros(32, np.float32)
    m["staged_copy"][1, 32](x, out)
    assert (out == x[::-1, :3].sum(1)).all()


def test_a_barrier_object(m):
    x = np.arange(64, dtype=np.int32)
    m["split_barrier"][1, 64](x)
    assert (x == np.roll(np.arange(64), -3)).all()


def test_each_spelling_of_a_math_function_is_one_op():
    source = """#include <complex>
    struct Dual { float x; };
    __device__ Dual exp(Dual a) { return {exp(a.x)}; }
    __global__ void k(double* d, float* f) {
        d[0] = tanh(d[0]), d[1] = std::pow(f[0], d[1]), d[2] = log(threadIdx.x + 2);
        f[0] = exp(Dual{f[0]}).x, f[1] = std::sin(f[1]), f[2] = atan2f(f[2], 2);
    }"""
    launch, d, f = lanewise.load(source=source)["k"][1, 1], np.full(3, 0.3), np.full(3, 1.5, "f")
    types = re.findall(r":(f\d+) = math", launch.compile(d, f).ir)
    assert sorted(types) == ["f32"] * 3 + ["f64"] * 3
    launch(d, f)
    np.testing.assert_allclose(d, [np.tanh(0.3), 1.5**0.3, np.log(2)], rtol=1e-15)
    np.testing.assert_allclose(f, [np.exp(1.5), np.sin(1.5), np.arctan2(1.5, 2)], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "before", "factor"),
    [("tanh", "", "2"), ("k", "__device__ int exp = 2;", "exp"), ("k", "", "(int)hypot(2, 0)")],
)
def test_the_source_may_have_its_own_use_for_a_functions_name(name, before, factor):
    before = f"namespace own {{ {before} __global__ void {name}(int* x) {{ *x *= {factor}; }} }}"
    module, x = lanewise.load(source=before), np.ones(1, np.int32)
    module[f"own::{name}"][1, 1](x)
    assert x[0] == 2
    assert "exp" not in factor or module.variable("own::exp")[0] == 2


def test_a_long_unrolled_loop_of_products_stays_a_loop():
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(const half* x, float* out) {
        fragment<matrix_a, 16, 16, 16, half, row_major> a;
        fragment<matrix_b, 16, 16, 16, half, row_major> b;
        fragment<accumulator, 16, 16, 16, float> c;
        fill_fragment(c, 0);
        #pragma unroll
        for (int n = 0; n < 200; n++) {
            load_matrix_sync(a, x + 256 * n, 16), load_matrix_sync(b, x + 256 * (n + 1), 16);
            mma_sync(c, a, b, c);
        }
        store_matrix_sync(out, c, 16, mem_row_major);
    }"""
    x = np.random.default_rng(0).integers(-2, 3, (201, 16, 16)).astype("f2")
    launch, out = lanewise.load(source=source)["k"][1, 32], np.zeros((16, 16), "f4")
    launch(x, out)
    assert (out == (x[:-1].astype("f4") @ x[1:]).sum(0)).all()
    assert launch.compile(x, out).ir.count("= loop") < 50

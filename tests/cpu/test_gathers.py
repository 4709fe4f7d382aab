"""Indices that come from data: their checks in 32 bits, and conversions that may not fit those."""

from contextlib import nullcontext

import numpy as np
import pytest
from cpu.heating import heating

import lanewise
from lanewise import cuda, warp

SOURCE = """__global__ void gather(const int* table, const int* at, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = (table + 3)[at[i]] + (table - 2)[at[i] + 6] + (table - 2)[at[i + 128]];
}"""


def test_a_gather_faults_just_outside_its_array():
    launch, table = lanewise.load(source=SOURCE)["gather"][4, 32], np.arange(50, dtype=np.int32)
    for place, inside, outside in (77, (-3, 45), (-4, 46)), (205, (2, 51), (1, 52)):
        for index in (*inside, *outside, -(2**31), 2**31 - 1, -(2**31) + 1, 2**30):
            at, out = np.full(256, 7, np.int32), np.zeros(128, np.int32)
            at[place] = index
            if index in inside:
                launch(table, at, out)
                np.testing.assert_array_equal(out, 2 * at[:128] + 7 + at[128:] - 2)
            else:
                with pytest.raises(lanewise.KernelError, match=r"thread \(13, 0, 0\)"):
                    launch(table, at, out)


def test_hot_code_converts_small_and_large_floats_alike():
    @cuda.jit
    def kernel(x, table, out):
        i = cuda.grid(1)
        whole = int(x[i])
        out[i] = whole * 3 + table[int(x[i] * 1e-12)]

    edges = [0.5, -0.5, -7.9, 2.0**29, -(2.0**29), 2.0**31, -(2.0**31) - 1, 5e12, -3e12]
    x, table = np.random.default_rng(0).choice(edges, 4096), np.arange(9)
    x[:1024] = np.arange(1024) * 0.7
    with heating() as made:
        for _ in range(2):
            kernel[64, 64](x, table, out := np.zeros(4096, np.int64))
            wanted = x.astype(np.int64) * 3 + table[(x * 1e-12).astype(np.int64)]
            np.testing.assert_array_equal(out, wanted)
    assert made


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "u4", "i8"])
def test_an_index_of_any_width_keeps_its_sign(dtype):
    name = {1: "char", 2: "short", 4: "int", 8: "long"}[np.dtype(dtype).itemsize]
    name = f"{'unsigned' if dtype[0] == 'u' else 'signed'} {name}"
    source = f"""__global__ void gather(const int* table, const {name}* at, int* out) {{
        out[threadIdx.x] = (table + 2)[at[threadIdx.x]]; }}"""
    launch, table = lanewise.load(source=source)["gather"][1, 32], np.arange(99, dtype=np.int32)
    at, out = np.arange(32).astype(dtype), np.zeros(32, np.int32)
    launch(table, at, out)
    np.testing.assert_array_equal(out, table[2:34])
    at[5] = np.int8(-1).astype(dtype)
    with pytest.raises(lanewise.KernelError) if dtype[0] == "u" else nullcontext():
        launch(table, at, out)
        assert out[5] == 1


def test_a_vote_after_a_conversion_keeps_its_lanes_whatever_their_sizes():
    @cuda.jit
    def kernel(x, out):
        i = cuda.grid(1)
        if i % 4:
            out[i] = int(x[i])
            out[i] += warp.sum(1)

    x = np.resize([1.5, 5e12, -2.5], 4096)
    with heating() as made:
        for _ in range(2):
            kernel[64, 64](x, out := np.zeros(4096, np.int64))
            wanted = np.where(np.arange(4096) % 4, x.astype(np.int64) + 24, 0)
            np.testing.assert_array_equal(out, wanted)
    assert made

"""Iterates a 32-bit xorshift generator, and sums its words modulo 2^32.

Launch: grid 8, block 128.
Arguments: x u32[1024], out u32[1024], steps = 50.
"""

import numpy as np
from numba import cuda, int32, uint32

SIGNATURE = (uint32[::1], uint32[::1], int32)


def good(x, out, steps):
    i = cuda.grid(1)
    h, s = x[i], uint32(0)
    for _ in range(steps):
        h = uint32(h ^ uint32(h << uint32(13)))
        h = uint32(h ^ uint32(h >> uint32(17)))
        h = uint32(h ^ uint32(h << uint32(5)))
        s = uint32(s + h)
    out[i] = s


def cliff(x, out, steps):
    i = cuda.grid(1)
    h, s = np.int64(x[i]), 0
    for _ in range(steps):
        h ^= (h << 13) & 0xFFFFFFFF
        h ^= h >> 17
        h ^= (h << 5) & 0xFFFFFFFF
        s += h
    out[i] = s


CUDA_SOURCE = """
extern "C" __global__ void same(const unsigned* x, unsigned* out, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = x[i], s = 0;
    for (int k = 0; k < steps; ++k) { h ^= h << 13; h ^= h >> 17; h ^= h << 5; s += h; }
    out[i] = s;
}
"""

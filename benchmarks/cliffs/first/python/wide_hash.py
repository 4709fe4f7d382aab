"""Iterates a 32-bit linear congruential generator with a shift mix.

Launch: grid 16, block 256.
Arguments: x u32[4096], out u32[4096], steps = 64.
"""

from numba import cuda, int32, uint32

SIGNATURE = (uint32[::1], uint32[::1], int32)


def good(x, out, steps):
    i = cuda.grid(1)
    h = x[i]
    for _ in range(steps):
        h = uint32(h * uint32(1664525) + uint32(12345))
        h = uint32(h ^ uint32(h >> uint32(13)))
    out[i] = h


def cliff(x, out, steps):
    i = cuda.grid(1)
    h = x[i]
    for _ in range(steps):
        h = (h * 1664525 + 12345) % 4294967296
        h ^= h >> 13
    out[i] = h


CUDA_SOURCE = """
extern "C" __global__ void same(const unsigned* x, unsigned* out, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = x[i];
    for (int s = 0; s < steps; ++s) { h = h * 1664525 + 12345; h ^= h >> 13; }
    out[i] = h;
}
"""

"""Averages each cell of a ring with the next, and with the cell of a coarser ring that holds it.

Launch: grid 32, block 128.
Arguments: x f32[4000], coarse f32[1334], out f32[4000].
CUDA C also takes: n = 4000.
"""

from numba import cuda, float32, uint32

SIGNATURE = (float32[::1], float32[::1], float32[::1])


def good(x, coarse, out):
    i, n = uint32(cuda.grid(1)), uint32(x.size)
    if i < n:
        out[i] = x[i] + x[uint32(uint32(i + 1) % n)] + coarse[uint32(i // uint32(3))]


def cliff(x, coarse, out):
    i, n = cuda.grid(1), x.size
    if i < n:
        out[i] = x[i] + x[(i + 1) % n] + coarse[i // 3]


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, const float* coarse, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = x[i] + x[(i + 1) % n] + coarse[i / 3];
}
"""

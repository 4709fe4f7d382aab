"""Sums each column.

Launch: grid 64, block 256.
Arguments: x f32[64,16384], out f32[16384].
CUDA C also takes: n = 16384, len = 64.
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[:, ::1], float32[::1])


def good(x, out):
    i, r = uint64(cuda.grid(1)), uint64(0)
    s = float32(0)
    while r < uint64(x.shape[0]):
        s += x[r, i]
        r += uint64(1)
    out[i] = s


def cliff(x, out):
    i = cuda.grid(1)
    s = float32(0)
    for r in range(x.shape[0]):
        s += x[r, i]
    out[i] = s


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float s = 0;
    for (int r = 0; r < len; ++r) s += x[r * n + i];
    out[i] = s;
}
"""

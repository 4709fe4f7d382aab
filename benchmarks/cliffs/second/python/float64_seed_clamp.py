"""Halves each entry of a column and clamps it, with literals that float32 holds exactly.

Launch: grid 16, block 128.
Arguments: x f32[32,2048], out f32[32,2048].
CUDA C also takes: n = 2048, len = 32.
"""

from numba import cuda, float32

SIGNATURE = (float32[:, ::1], float32[:, ::1])


def good(x, out):
    i = cuda.grid(1)
    for r in range(x.shape[0]):
        out[r, i] = min(max(x[r, i], float32(-0.25)), float32(0.75)) * float32(0.5)


def cliff(x, out):
    i = cuda.grid(1)
    for r in range(x.shape[0]):
        out[r, i] = min(max(x[r, i], -0.25), 0.75) * 0.5


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int r = 0; r < len; ++r) out[r * n + i] = fminf(fmaxf(x[r * n + i], -0.25f), 0.75f) * 0.5f;
}
"""

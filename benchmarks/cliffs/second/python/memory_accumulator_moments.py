"""The sum and the sum of squares of each row. No arrays overlap.

Launch: grid 4, block 64.
Arguments: x f32[256,60], out f32[256,2].
CUDA C also takes: len = 60.
"""

from numba import cuda, float32

SIGNATURE = (float32[:, ::1], float32[:, ::1])


def good(x, out):
    i = cuda.grid(1)
    first = second = float32(0)
    for v in x[i]:
        first += v
        second += v * v
    out[i, 0], out[i, 1] = first, second


def cliff(x, out):
    i = cuda.grid(1)
    out[i, 0] = out[i, 1] = 0
    for v in x[i]:
        out[i, 0] += v
        out[i, 1] += v * v


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[2 * i] = out[2 * i + 1] = 0;
    for (int c = 0; c < len; ++c) {
        float v = x[i * len + c]; out[2 * i] += v; out[2 * i + 1] += v * v;
    }
}
"""

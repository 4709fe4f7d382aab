"""The largest entry of each column, or zero if none is positive.

Launch: grid 64, block 256.
Arguments: x f32[64,16384], out f32[16384].
CUDA C also takes: n = 16384, len = 64.
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[:, ::1], float32[::1])


def good(x, out):
    i, r = uint64(cuda.grid(1)), uint64(0)
    top = float32(0)
    while r < uint64(x.shape[0]):
        if x[r, i] > top:
            top = x[r, i]
        r += uint64(1)
    out[i] = top


def cliff(x, out):
    i, r = uint64(cuda.grid(1)), uint64(0)
    top = 0.0
    while r < uint64(x.shape[0]):
        if x[r, i] > top:
            top = x[r, i]
        r += uint64(1)
    out[i] = top


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float top = 0.0;
    for (int r = 0; r < len; ++r) if (x[r * n + i] > top) top = x[r * n + i];
    out[i] = top;
}
"""

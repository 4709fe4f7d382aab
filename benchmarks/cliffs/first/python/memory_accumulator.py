"""Vector times matrix. The three arrays do not overlap.

Launch: grid 64, block 256.
Arguments: a f32[64,16384], v f32[64], out f32[16384].
CUDA C also takes: n = 16384, len = 64.
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[:, ::1], float32[::1], float32[::1])


def good(a, v, out):
    i, r = uint64(cuda.grid(1)), uint64(0)
    s = float32(0)
    while r < uint64(v.size):
        s += a[r, i] * v[r]
        r += uint64(1)
    out[i] = s


def cliff(a, v, out):
    i, r = uint64(cuda.grid(1)), uint64(0)
    out[i] = 0
    while r < uint64(v.size):
        out[i] += a[r, i] * v[r]
        r += uint64(1)


CUDA_SOURCE = """
extern "C" __global__ void same(const float* a, const float* v, float* out, int n, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 0;
    for (int r = 0; r < len; ++r) out[i] += a[r * n + i] * v[r];
}
"""

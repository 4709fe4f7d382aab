"""Matrix product, one thread per output.

Launch: grid 8x32, block 32x8.
Arguments: a f32[256,64], b f32[64,256], out f32[256,256].
CUDA C also takes: m = 256, n = 256, len = 64.
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[:, ::1], float32[:, ::1], float32[:, ::1])


def good(a, b, out):
    col, row = cuda.grid(2)
    if row < out.shape[0] and col < out.shape[1]:
        r, c, k = uint64(row), uint64(col), uint64(0)
        s = float32(0)
        while k < uint64(a.shape[1]):
            s += a[r, k] * b[k, c]
            k += uint64(1)
        out[r, c] = s


def cliff(a, b, out):
    c, r = cuda.grid(2)
    if r < out.shape[0] and c < out.shape[1]:
        s = float32(0)
        for k in range(a.shape[1]):
            s += a[r, k] * b[k, c]
        out[r, c] = s


CUDA_SOURCE = """
extern "C" __global__ void same(const float* a, const float* b, float* out, int m, int n, int len) {
    int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    if (r < m && c < n) {
        float s = 0;
        for (int k = 0; k < len; ++k) s += a[r * len + k] * b[k * n + c];
        out[r * n + c] = s;
    }
}
"""

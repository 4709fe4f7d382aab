"""A five-point Laplacian of the interior. No index is ever negative.

Launch: grid 4x8, block 32x4.
Arguments: x f32[32,128], out f32[32,128].
CUDA C also takes: h = 32, w = 128.
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[:, ::1], float32[:, ::1])


def good(x, out):
    col, row = cuda.grid(2)
    if 0 < row < x.shape[0] - 1 and 0 < col < x.shape[1] - 1:
        r, c, one = uint64(row), uint64(col), uint64(1)
        out[r, c] = x[r - one, c] + x[r + one, c] + x[r, c - one] + x[r, c + one] - x[r, c]


def cliff(x, out):
    c, r = cuda.grid(2)
    if r == 0 or c == 0 or r >= x.shape[0] - 1 or c >= x.shape[1] - 1:
        return
    out[r, c] = x[r - 1, c] + x[r + 1, c] + x[r, c - 1] + x[r, c + 1] - x[r, c]


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out, int h, int w) {
    int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    if (r == 0 || c == 0 || r >= h - 1 || c >= w - 1) return;
    int i = r * w + c;
    out[i] = x[i - w] + x[i + w] + x[i - 1] + x[i + 1] - x[i];
}
"""

"""A batch of products with the second factor transposed.

Launch: grid 1x4x3, block 32x8.
Arguments: a f64[3,32,40], b f64[3,32,40], out f64[3,32,32].
CUDA C also takes: m = 32, n = 32, len = 40.
"""

from numba import cuda, float64, uint64

SIGNATURE = (float64[:, :, ::1], float64[:, :, ::1], float64[:, :, ::1])


def good(a, b, out):
    col, row, batch = cuda.grid(3)
    z, r, c, k, s = uint64(batch), uint64(row), uint64(col), uint64(0), 0.0
    while k < uint64(a.shape[2]):
        s += a[z, r, k] * b[z, c, k]
        k += uint64(1)
    out[z, r, c] = s


def cliff(a, b, out):
    c, r, z = cuda.grid(3)
    s = 0.0
    for k in range(a.shape[2]):
        s += a[z][r][k] * b[z][c][k]
    out[z, r, c] = s


CUDA_SOURCE = """
extern "C" __global__ void same(
    const double* a, const double* b, double* out, int m, int n, int len) {
    int c = threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
    double s = 0;
    for (int k = 0; k < len; ++k)
        s += a[(z * m + r) * len + k] * b[(z * n + c) * len + k];
    out[(z * m + r) * n + c] = s;
}
"""

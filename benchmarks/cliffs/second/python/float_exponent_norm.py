"""The length of each pair, plus a cube. A power is not correctly rounded, so last bits may differ.

Launch: grid 32, block 128.
Arguments: x f64[4096], y f64[4096], out f64[4096].
"""

import math

from numba import cuda, float64

SIGNATURE = (float64[::1], float64[::1], float64[::1])


def good(x, y, out):
    i = cuda.grid(1)
    out[i] = math.sqrt(x[i] * x[i] + y[i] * y[i]) + x[i] * x[i] * x[i]


def cliff(x, y, out):
    i = cuda.grid(1)
    out[i] = (x[i] ** 2.0 + math.pow(y[i], 2)) ** 0.5 + x[i] ** 3.0


CUDA_SOURCE = """
extern "C" __global__ void same(const double* x, const double* y, double* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = pow(pow(x[i], 2.0) + pow(y[i], 2.0), 0.5) + pow(x[i], 3.0);
}
"""

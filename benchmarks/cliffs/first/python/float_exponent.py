"""Squares each value. The float64 power is not correctly rounded, so the last bit may differ.

Launch: grid 256, block 256.
Arguments: x f32[65536], out f32[65536].
"""

from numba import cuda, float32

SIGNATURE = (float32[::1], float32[::1])


def good(x, out):
    i = cuda.grid(1)
    out[i] = x[i] ** 2


def cliff(x, out):
    i = cuda.grid(1)
    out[i] = x[i] ** 2.0


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = powf(x[i], 2.0f);
}
"""

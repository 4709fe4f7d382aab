"""Transposes a matrix, one thread per element of a flat grid.

Launch: grid 240, block 256.
Arguments: x f32[192,320], out f32[320,192].
CUDA C also takes: h = 192, w = 320.
"""

from numba import cuda, float32, uint32

SIGNATURE = (float32[:, ::1], float32[:, ::1])


def good(x, out):
    i, w = uint32(cuda.grid(1)), uint32(x.shape[1])
    if i < uint32(x.size):
        r = uint32(i // w)
        c = uint32(i - r * w)
        out[c, r] = x[r, c]


def cliff(x, out):
    i, w = cuda.grid(1), x.shape[1]
    if i < x.size:
        r, c = i // w, i % w
        out[c, r] = x[r, c]


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out, int h, int w) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < h * w) { int r = i / w, c = i % w; out[c * h + r] = x[r * w + c]; }
}
"""

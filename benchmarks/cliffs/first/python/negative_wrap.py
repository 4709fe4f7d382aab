"""A 32-tap correlation. No index is ever negative.

Launch: grid 256, block 256.
Arguments: x f32[65568], w f32[32], out f32[65536].
CUDA C also takes: n = 65536.
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[::1], float32[::1], float32[::1])


def good(x, w, out):
    i = uint64(cuda.grid(1))
    if i < uint64(out.size):
        s = float32(0)
        for k in range(32):
            s += x[i + uint64(k)] * w[k]
        out[i] = s


def cliff(x, w, out):
    i = cuda.grid(1)
    if i < out.size:
        s = float32(0)
        for k in range(32):
            s += x[i + k] * w[k]
        out[i] = s


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, const float* w, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float s = 0;
        for (int k = 0; k < 32; ++k) s += x[i + k] * w[k];
        out[i] = s;
    }
}
"""

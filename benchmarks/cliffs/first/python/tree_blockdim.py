"""Sums each block's 256 values pairwise in shared memory.

Launch: grid 2, block 256.
Arguments: x f32[512], out f32[2].
"""

from numba import cuda, float32, uint32

SIGNATURE = (float32[::1], float32[::1])


def good(x, out):
    part = cuda.shared.array(256, float32)
    t = uint32(cuda.threadIdx.x)
    part[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    for level in range(8):
        d = 1 << level
        if t & (2 * d - 1) == 0:
            part[t] += part[uint32(t + d)]
        cuda.syncthreads()
    if t == 0:
        out[cuda.blockIdx.x] = part[0]


def cliff(x, out):
    part = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    part[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    d = 1
    while d < cuda.blockDim.x:
        if t % (2 * d) == 0:
            part[t] += part[t + d]
        cuda.syncthreads()
        d *= 2
    if t == 0:
        out[cuda.blockIdx.x] = part[0]


CUDA_SOURCE = """
extern "C" __global__ void same(const float* x, float* out) {
    __shared__ float part[256];
    int t = threadIdx.x;
    part[t] = x[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (int d = 1; d < blockDim.x; d *= 2) {
        if (t % (2 * d) == 0) part[t] += part[t + d];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = part[0];
}
"""

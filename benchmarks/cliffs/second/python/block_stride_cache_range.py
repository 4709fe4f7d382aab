"""One block per row of 768: each thread keeps its 12 values and subtracts their sum.

Launch: grid 64, block 64.
Arguments: x f32[64,768], out f32[64,768].
"""

from numba import cuda, float32

SIGNATURE = (float32[:, ::1], float32[:, ::1])


def good(x, out):
    v = cuda.local.array(12, float32)
    row, t, s = cuda.blockIdx.x, cuda.threadIdx.x, float32(0)
    for k in range(12):
        v[k] = x[row, t + 64 * k]
        s += v[k]
    for k in range(12):
        out[row, t + 64 * k] = v[k] - s


def cliff(x, out):
    v = cuda.local.array(12, float32)
    row, t, s = cuda.blockIdx.x, cuda.threadIdx.x, float32(0)
    k = 0
    for c in range(t, 768, cuda.blockDim.x):
        v[k] = x[row, c]
        s += v[k]
        k += 1
    k = 0
    for c in range(t, 768, cuda.blockDim.x):
        out[row, c] = v[k] - s
        k += 1

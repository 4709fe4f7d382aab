"""Each thread takes the dot product of up to 10 pairs of its tile; the last tile is partial.

Launch: grid 64, block 64.
Arguments: x f32[40500], y f32[40500], out f32[4096].
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[::1], float32[::1], float32[::1])


def good(x, y, out):
    first = cuda.blockIdx.x * 640 + cuda.threadIdx.x
    s = float32(0)
    if first + 9 * 64 < x.size:
        for k in range(10):
            s += x[uint64(first + 64 * k)] * y[uint64(first + 64 * k)]
    else:
        for i in range(first, x.size, 64):
            s += x[i] * y[i]
    out[cuda.grid(1)] = s


def cliff(x, y, out):
    first = cuda.blockIdx.x * 640 + cuda.threadIdx.x
    s = float32(0)
    for k in range(10):
        i = first + 64 * k
        if i < x.size:
            s += x[i] * y[i]
    out[cuda.grid(1)] = s

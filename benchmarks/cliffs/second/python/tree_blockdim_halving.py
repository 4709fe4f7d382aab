"""The largest of each block's 512 values, by halving.

Launch: grid 8, block 512.
Arguments: x f64[4096], out f64[8].
"""

from numba import cuda, float64, uint32

SIGNATURE = (float64[::1], float64[::1])


def good(x, out):
    part = cuda.shared.array(512, float64)
    t = uint32(cuda.threadIdx.x)
    part[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    for level in range(9):
        if t < uint32(256 >> level):
            part[t] = max(part[t], part[uint32(t + (256 >> level))])
        cuda.syncthreads()
    if t == 0:
        out[cuda.blockIdx.x] = part[0]


def cliff(x, out):
    part = cuda.shared.array(512, float64)
    t = cuda.threadIdx.x
    part[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    half = cuda.blockDim.x // 2
    while half > 0:
        if t < half:
            part[t] = max(part[t], part[t + half])
        cuda.syncthreads()
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = part[0]

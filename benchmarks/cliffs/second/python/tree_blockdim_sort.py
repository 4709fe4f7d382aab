"""Sorts each block's 64 integers with a bitonic network.

Launch: grid 16, block 64.
Arguments: x i32[1024], out i32[1024].
"""

from numba import cuda, int32, uint32

SIGNATURE = (int32[::1], int32[::1])


def good(x, out):
    part = cuda.shared.array(64, int32)
    t = uint32(cuda.threadIdx.x)
    part[t] = x[cuda.grid(1)]
    for stage in range(6):
        for step in range(6):
            if step <= stage:
                cuda.syncthreads()
                other = uint32(t ^ (1 << stage - step))
                if other > t and (part[t] > part[other]) == (t & 2 << stage == 0):
                    part[t], part[other] = part[other], part[t]
    cuda.syncthreads()
    out[cuda.grid(1)] = part[t]


def cliff(x, out):
    part = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    part[t] = x[cuda.grid(1)]
    size = 2
    while size <= cuda.blockDim.x:
        distance = size // 2
        while distance > 0:
            cuda.syncthreads()
            other = t ^ distance
            if other > t and (part[t] > part[other]) == (t & size == 0):
                part[t], part[other] = part[other], part[t]
            distance //= 2
        size *= 2
    cuda.syncthreads()
    out[cuda.grid(1)] = part[t]

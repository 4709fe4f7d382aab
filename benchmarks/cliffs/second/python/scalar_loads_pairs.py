"""Swaps the two halves of each pair of words. Both arrays are aligned.

Launch: grid 64, block 128.
Arguments: x u32[16384], out u32[16384].
"""

from numba import cuda, uint32, uint64

SIGNATURE = (uint32[::1], uint32[::1])


def good(x, out):
    i = uint64(cuda.grid(1))
    even, odd = i + i, i + i + uint64(1)
    out[even], out[odd] = x[odd], x[even]


def cliff(x, out):
    i = cuda.grid(1)
    out[2 * i] = x[2 * i + 1]
    out[2 * i + 1] = x[2 * i]

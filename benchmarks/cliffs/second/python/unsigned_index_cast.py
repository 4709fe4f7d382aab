"""Sums 20 neighbours of a signal.

Launch: grid 32, block 128.
Arguments: x f64[4116], out f64[4096].
"""

from numba import cuda, float64, uint32, uint64

SIGNATURE = (float64[::1], float64[::1])


def good(x, out):
    i, s = uint64(cuda.grid(1)), 0.0
    for k in range(20):
        s += x[i + uint64(k)]
    out[i] = s


def cliff(x, out):
    i, s = uint32(cuda.grid(1)), 0.0
    for k in range(20):
        s += x[uint32(i + k)]
    out[i] = s

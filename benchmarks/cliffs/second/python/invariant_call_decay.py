"""Smooths each column, at a rate that takes a tangent and an exponential to compute.

Launch: grid 16, block 128.
Arguments: x f32[48,2048], rate f32[2048], out f32[48,2048].
"""

import math

from numba import cuda, float32

SIGNATURE = (float32[:, ::1], float32[::1], float32[:, ::1])


def good(x, rate, out):
    i = cuda.grid(1)
    keep, s = math.exp(-abs(math.tan(rate[i]))), float32(0)
    for r in range(x.shape[0]):
        s = s * keep + x[r, i]
        out[r, i] = s


def cliff(x, rate, out):
    i = cuda.grid(1)
    s = float32(0)
    for r in range(x.shape[0]):
        s = s * math.exp(-abs(math.tan(rate[i]))) + x[r, i]
        out[r, i] = s

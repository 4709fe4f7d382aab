"""Looks the low four bits of each word up in a table of scaled squares.

Launch: grid 64, block 128.
Arguments: x i32[8192], out f32[8192].
"""

import numpy as np
from numba import cuda, float32, int32

SIGNATURE = (int32[::1], float32[::1])


SQUARES = np.arange(16, dtype=np.float32) ** 2 / 4


def good(x, out):
    table = cuda.const.array_like(SQUARES)
    i = cuda.grid(1)
    out[i] = table[x[i] & 15]


def cliff(x, out):
    table = cuda.local.array(16, float32)
    for k in range(16):
        table[k] = k * k / 4
    i = cuda.grid(1)
    out[i] = table[x[i] & 15]

"""Doubles four rows in place.

Launch: grid 32, block 128.
Arguments: x f32[4,4096].
"""

from numba import cuda, float32

SIGNATURE = (float32[:, ::1],)


def good(x):
    i = cuda.grid(1)
    a, b, c, d = x[0, i], x[1, i], x[2, i], x[3, i]
    x[0, i], x[1, i], x[2, i], x[3, i] = a + a, b + b, c + c, d + d


def cliff(x):
    i = cuda.grid(1)
    for r in range(4):
        x[r, i] += x[r, i]

"""Adds the low bytes of each column to the column's total.

Launch: grid 16, block 128.
Arguments: x i32[24,2048], total i32[2048].
"""

from numba import cuda, int32

SIGNATURE = (int32[:, ::1], int32[::1])


def good(x, total):
    i = cuda.grid(1)
    s = int32(0)
    for r in range(x.shape[0]):
        s = int32(s + (x[r, i] & 255))
    cuda.atomic.add(total, i, s)


def cliff(x, total):
    i = cuda.grid(1)
    for r in range(x.shape[0]):
        cuda.atomic.add(total, i, x[r, i] & 255)

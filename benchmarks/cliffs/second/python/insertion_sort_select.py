"""Sorts each column of 6 integers by selection.

Launch: grid 16, block 128.
Arguments: x i32[6,2048], out i32[6,2048].
"""

from numba import cuda, int32

SIGNATURE = (int32[:, ::1], int32[:, ::1])


def good(x, out):
    i = cuda.grid(1)
    v = cuda.local.array(6, int32)
    for k in range(6):
        v[k] = x[k, i]
    for k in range(5):
        for j in range(5):
            if j < 5 - k:
                v[j], v[j + 1] = min(v[j], v[j + 1]), max(v[j], v[j + 1])
    for k in range(6):
        out[k, i] = v[k]


def cliff(x, out):
    i = cuda.grid(1)
    v = cuda.local.array(6, int32)
    for k in range(6):
        v[k] = x[k, i]
    for k in range(5):
        least = k
        for j in range(k + 1, 6):
            if v[j] < v[least]:
                least = j
        v[k], v[least] = v[least], v[k]
    for k in range(6):
        out[k, i] = v[k]

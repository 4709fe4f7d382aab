"""Scales each column, of at most 12 values, by the sum of their sizes.

Launch: grid 16, block 128.
Arguments: x f32[10,2048], out f32[10,2048].
"""

from numba import cuda, float32

SIGNATURE = (float32[:, ::1], float32[:, ::1])


def good(x, out):
    i, m = cuda.grid(1), x.shape[0]
    v, s = cuda.local.array(12, float32), float32(0)
    for k in range(12):
        if k < m:
            v[k] = x[k, i]
            s += abs(v[k])
    for k in range(12):
        if k < m:
            out[k, i] = v[k] * s


def cliff(x, out):
    i, m = cuda.grid(1), x.shape[0]
    v, s = cuda.local.array(12, float32), float32(0)
    for k in range(m):
        v[k] = x[k, i]
        s += abs(v[k])
    for k in range(m):
        out[k, i] = v[k] * s

"""The distance of each column from a point, by one of four metrics.

Launch: grid 16, block 128.
Arguments: x f32[40,2048], point f32[40], out f32[2048], metric = 2.
"""

import math

from numba import cuda, float32, int32

SIGNATURE = (float32[:, ::1], float32[::1], float32[::1], int32)


def good(x, point, out, metric):
    i = cuda.grid(1)
    s = float32(0)
    if metric == 0:
        for r in range(point.size):
            s += abs(x[r, i] - point[r])
    elif metric == 1:
        for r in range(point.size):
            s += math.sqrt(abs(x[r, i] - point[r]))
    elif metric == 2:
        for r in range(point.size):
            s = max(s, abs(x[r, i] - point[r]))
    else:
        for r in range(point.size):
            s += math.exp(x[r, i] - point[r])
    out[i] = s


def cliff(x, point, out, metric):
    i = cuda.grid(1)
    s = float32(0)
    for r in range(point.size):
        d = x[r, i] - point[r]
        if metric == 0:
            s += abs(d)
        elif metric == 1:
            s += math.sqrt(abs(d))
        elif metric == 2:
            s = max(s, abs(d))
        else:
            s += math.exp(d)
    out[i] = s

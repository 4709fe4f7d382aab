"""Diffuses each column of four cells, from one buffer into the other.

Launch: grid 16, block 128.
Arguments: x f32[4,2048], out f32[4,2048], steps = 21.
"""

from numba import cuda, float32, int32

SIGNATURE = (float32[:, ::1], float32[:, ::1], int32)


def good(x, out, steps):
    i, half = cuda.grid(1), float32(0.5)
    a, b, c, d = x[0, i], x[1, i], x[2, i], x[3, i]
    for _ in range(steps):
        a, b, c, d = half * (a + b), half * (b + c), half * (c + d), half * (d + a)
    out[0, i], out[1, i], out[2, i], out[3, i] = a, b, c, d


def cliff(x, out, steps):
    i, half = cuda.grid(1), float32(0.5)
    cells = cuda.local.array((2, 4), float32)
    for k in range(4):
        cells[0, k] = x[k, i]
    for t in range(steps):
        for k in range(4):
            cells[(t + 1) & 1, k] = half * (cells[t & 1, k] + cells[t & 1, (k + 1) % 4])
    for k in range(4):
        out[k, i] = cells[steps & 1, k]

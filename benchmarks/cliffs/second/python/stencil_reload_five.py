"""A five-point second difference down each column. No arrays overlap.

Launch: grid 16, block 128.
Arguments: x f32[44,2048], scale f32[2048], out f32[44,2048].
"""

from numba import cuda, float32

SIGNATURE = (float32[:, ::1], float32[::1], float32[:, ::1])


def good(x, scale, out):
    i = cuda.grid(1)
    a, b, c, d, f = x[0, i], x[1, i], x[2, i], x[3, i], scale[i]
    for r in range(2, x.shape[0] - 2):
        e = x[r + 2, i]
        out[r, i] = f * (a + b + d + e - c)
        a, b, c, d = b, c, d, e


def cliff(x, scale, out):
    i = cuda.grid(1)
    for r in range(2, x.shape[0] - 2):
        out[r, i] = scale[i] * (x[r - 2, i] + x[r - 1, i] + x[r + 1, i] + x[r + 2, i] - x[r, i])

"""The largest entry of each size x size tile.

Launch: grid 2x4, block 32x4.
Arguments: x f32[96,384], out f32[16,64], size = 6.
"""

from numba import cuda, float32, int32

SIGNATURE = (float32[:, ::1], float32[:, ::1], int32)


def good(x, out, size):
    c, r = cuda.grid(2)
    top = float32(-2)
    for a in range(size):
        for b in range(size):
            top = max(top, x[r * size + a, c * size + b])
    out[r, c] = top


def cliff(x, out, size):
    c, r = cuda.grid(2)
    top = float32(-2)
    for t in range(size * size):
        a, b = divmod(t, size)
        top = max(top, x[r * size + a, c * size + b])
    out[r, c] = top

"""A banded matrix, stored in full and transposed, times a vector.

Launch: grid 4, block 128.
Arguments: a f32[512,512], v f32[512], out f32[512], width = 3.
"""

from numba import cuda, float32, int32

SIGNATURE = (float32[:, ::1], float32[::1], float32[::1], int32)


def good(a, v, out, width):
    i = cuda.grid(1)
    s = float32(0)
    for j in range(max(i - width, 0), min(i + width + 1, v.size)):
        s += a[j, i] * v[j]
    out[i] = s


def cliff(a, v, out, width):
    i = cuda.grid(1)
    s = float32(0)
    for j in range(v.size):
        if abs(i - j) <= width:
            s += a[j, i] * v[j]
    out[i] = s

"""A 3x3 filter with zeros outside the image.

Launch: grid 16x16, block 32x4.
Arguments: x f32[64,500], w f32[3,3], out f32[64,500].
"""

from numba import cuda, float32, uint64

SIGNATURE = (float32[:, ::1], float32[:, ::1], float32[:, ::1])


def good(x, w, out):
    c, r = cuda.grid(2)
    rows, columns = x.shape
    if r < rows and c < columns:
        s = float32(0)
        if 0 < r < rows - 1 and 0 < c < columns - 1:
            for a in range(3):
                for b in range(3):
                    s += w[a, b] * x[uint64(r + a - 1), uint64(c + b - 1)]
        else:
            for rr in range(max(r - 1, 0), min(r + 2, rows)):
                for cc in range(max(c - 1, 0), min(c + 2, columns)):
                    s += w[rr - r + 1, cc - c + 1] * x[rr, cc]
        out[r, c] = s


def cliff(x, w, out):
    c, r = cuda.grid(2)
    rows, columns = x.shape
    if r < rows and c < columns:
        s = float32(0)
        for a in range(3):
            for b in range(3):
                if 0 <= r + a - 1 < rows and 0 <= c + b - 1 < columns:
                    s += w[a, b] * x[r + a - 1, c + b - 1]
        out[r, c] = s

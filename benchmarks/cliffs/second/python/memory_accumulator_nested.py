"""Adds a 2-D correlation to the output. No arrays overlap.

Launch: grid 2x4, block 32x4.
Arguments: x f64[20,71], w f64[5,8], out f64[16,64].
"""

from numba import cuda, float64

SIGNATURE = (float64[:, ::1], float64[:, ::1], float64[:, ::1])


def good(x, w, out):
    c, r = cuda.grid(2)
    s = out[r, c]
    for a in range(w.shape[0]):
        for b in range(w.shape[1]):
            s += w[a, b] * x[r + a, c + b]
    out[r, c] = s


def cliff(x, w, out):
    c, r = cuda.grid(2)
    for a in range(w.shape[0]):
        for b in range(w.shape[1]):
            out[r, c] += w[a, b] * x[r + a, c + b]

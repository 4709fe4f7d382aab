"""Evaluates one of two polynomials, chosen by the sign of the argument.

Launch: grid 16, block 128.
Arguments: x f32[2048], terms f32[2,24], out f32[2048].
"""

from numba import cuda, float32, int32

SIGNATURE = (float32[::1], float32[:, ::1], float32[::1])


def good(x, terms, out):
    i = cuda.grid(1)
    which, v, s = int32(x[i] >= 0), abs(x[i]), float32(0)
    for k in range(terms.shape[1]):
        s = s * v + terms[which, k]
    out[i] = s


def cliff(x, terms, out):
    i = cuda.grid(1)
    v, s = x[i], float32(0)
    if v < 0:
        for k in range(terms.shape[1]):
            s = s * -v + terms[0, k]
    else:
        for k in range(terms.shape[1]):
            s = s * v + terms[1, k]
    out[i] = s

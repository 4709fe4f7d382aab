"""Scales each value by a gain from a table of settings, whose last entry is a limit.

Launch: grid 64, block 128.
Arguments: settings f32[17], kind i32[8192], x f32[8192], out f32[8192].
"""

from numba import cuda, float32, int32

SIGNATURE = (float32[::1], int32[::1], float32[::1], float32[::1])


def good(settings, kind, x, out):
    i = cuda.grid(1)
    out[i] = min(x[i] * settings[kind[i] & 15], abs(settings[16]))


def cliff(settings, kind, x, out):
    i = cuda.grid(1)
    own = cuda.local.array(17, float32)
    for k in range(17):
        own[k] = settings[k]
    own[16] = abs(own[16])
    out[i] = min(x[i] * own[kind[i] & 15], own[16])

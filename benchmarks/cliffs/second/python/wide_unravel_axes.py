"""Moves the last of four axes to second place.

Launch: grid 60, block 128.
Arguments: x f32[4,12,10,16], out f32[4,16,12,10].
"""

from numba import cuda, float32, uint32

SIGNATURE = (float32[:, :, :, ::1], float32[:, :, :, ::1])


def good(x, out):
    i = uint32(cuda.grid(1))
    height, width, depth = uint32(x.shape[1]), uint32(x.shape[2]), uint32(x.shape[3])
    pixel = uint32(i // depth)
    line = uint32(pixel // width)
    n = uint32(line // height)
    c, w, h = uint32(i - pixel * depth), uint32(pixel - line * width), uint32(line - n * height)
    out[n, c, h, w] = x[n, h, w, c]


def cliff(x, out):
    i = cuda.grid(1)
    _, height, width, depth = x.shape
    c, w = i % depth, i // depth % width
    h, n = i // (depth * width) % height, i // (depth * width * height)
    out[n, c, h, w] = x[n, h, w, c]

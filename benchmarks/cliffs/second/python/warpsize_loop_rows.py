"""The largest of each row of 128, one warp to a row.

Launch: grid 16, block 128.
Arguments: x f32[64,128], out f32[64].
"""

from numba import cuda, float32, uint32

SIGNATURE = (float32[:, ::1], float32[::1])


def good(x, out):
    row, lane, top = uint32(cuda.grid(1) >> 5), uint32(cuda.laneid), float32(-2)
    for k in range(4):
        top = max(top, x[row, uint32(lane + 32 * k)])
    for level in range(5):
        top = max(top, cuda.shfl_down_sync(0xFFFFFFFF, top, 16 >> level))
    if lane == 0:
        out[row] = top


def cliff(x, out):
    row, top = cuda.grid(1) // cuda.warpsize, float32(-2)
    for c in range(cuda.laneid, 128, cuda.warpsize):
        top = max(top, x[row, c])
    distance = cuda.warpsize // 2
    while distance > 0:
        top = max(top, cuda.shfl_down_sync(0xFFFFFFFF, top, distance))
        distance //= 2
    if cuda.laneid == 0:
        out[row] = top

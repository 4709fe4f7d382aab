"""C = A @ B with shared tiles and an 8x8 register tile per thread, spelled two ways.

Block (16, 16), grid (N // 128, M // 128); K is a multiple of 8; all arrays are float32.
The kernels differ only in the loop that fills a register fragment, which runs eight times in both.
"""

from lanewise import cuda
from lanewise.types import float32


@cuda.jit(device=True)
def fill_from_zero(frag, tile, step, owner):
    for i in range(8):
        frag[i] = tile[step, 8 * owner + i]


@cuda.jit(device=True)
def fill_between_thread_bounds(frag, tile, step, owner):
    for i in range(8 * owner, 8 * (owner + 1)):
        frag[i - 8 * owner] = tile[step, i]


def make_sgemm(fill):
    @cuda.jit
    def sgemm(a, b, c):
        a_tile = cuda.shared.array((8, 128), float32)
        b_tile = cuda.shared.array((8, 128), float32)
        a_frag = cuda.local.array(8, float32)
        b_frag = cuda.local.array(8, float32)
        total = cuda.local.array((8, 8), float32)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        t = ty * 16 + tx
        top, left = cuda.blockIdx.y * 128, cuda.blockIdx.x * 128
        for y in range(8):
            for x in range(8):
                total[y, x] = 0

        for base in range(0, a.shape[1], 8):
            for i in range(4):
                a_tile[t % 2 * 4 + i, t // 2] = a[top + t // 2, base + t % 2 * 4 + i]
                b_tile[t // 32, t % 32 * 4 + i] = b[base + t // 32, left + t % 32 * 4 + i]
            cuda.syncthreads()
            for step in range(8):
                fill(a_frag, a_tile, step, ty)
                fill(b_frag, b_tile, step, tx)
                for y in range(8):
                    for x in range(8):
                        total[y, x] += a_frag[y] * b_frag[x]
            cuda.syncthreads()

        for y in range(8):
            for x in range(8):
                c[top + ty * 8 + y, left + tx * 8 + x] = total[y, x]

    return sgemm


from_zero = make_sgemm(fill_from_zero)
thread_bounds = make_sgemm(fill_between_thread_bounds)

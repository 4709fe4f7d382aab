"""The kernels of `kernels/` as a user of numba.cuda would write them, with the same arguments."""

import math

from lanewise import cuda
from lanewise.types import float32, uint32

FULL_MASK = 0xFFFFFFFF
BLOCK = 256


@cuda.jit
def saxpy(n, a, x, y):
    i = cuda.grid(1)
    if i < n:
        y[i] = a * x[i] + y[i]


@cuda.jit
def dot_product(n, x, y, result):
    total = float32(0)
    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        total += x[i] * y[i]

    offset = 16
    while offset > 0:
        total += cuda.shfl_down_sync(FULL_MASK, total, offset)
        offset >>= 1

    if cuda.threadIdx.x & 31 == 0:
        cuda.atomic.add(result, 0, total)


@cuda.jit
def reduce_tree(n, x, block_sums):
    partial = cuda.shared.array(BLOCK, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    partial[t] = x[i] if i < n else float32(0)
    cuda.syncthreads()

    stride = cuda.blockDim.x // 2
    while stride > 0:
        if t < stride:
            partial[t] += partial[t + stride]
        cuda.syncthreads()
        stride >>= 1

    if t == 0:
        block_sums[cuda.blockIdx.x] = partial[0]


TILE, BLOCK_ROWS = 32, 8


@cuda.jit
def transpose(rows, cols, source, out):
    tile = cuda.shared.array((TILE, TILE + 1), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y

    x, y = cuda.blockIdx.x * TILE + tx, cuda.blockIdx.y * TILE + ty
    for j in range(0, TILE, BLOCK_ROWS):
        if x < cols and y + j < rows:
            tile[ty + j, tx] = source[y + j, x]
    cuda.syncthreads()

    x, y = cuda.blockIdx.y * TILE + tx, cuda.blockIdx.x * TILE + ty
    for j in range(0, TILE, BLOCK_ROWS):
        if x < rows and y + j < cols:
            out[y + j, x] = tile[tx, ty + j]


@cuda.jit
def matmul_naive(n, a, b, c):
    col, row = cuda.grid(2)
    if row < n and col < n:
        total = float32(0)
        for k in range(n):
            total += a[row, k] * b[k, col]
        c[row, col] = total


BM, BN, BK, TM, TN = 128, 128, 8, 8, 8


@cuda.jit
def matmul_regtile(n, a, b, c):
    a_tile = cuda.shared.array((BK, BM), float32)
    b_tile = cuda.shared.array((BK, BN), float32)
    a_frag = cuda.local.array(TM, float32)
    b_frag = cuda.local.array(TN, float32)
    total = cuda.local.array((TM, TN), float32)

    t = cuda.threadIdx.x
    row0, col0 = cuda.blockIdx.y * BM, cuda.blockIdx.x * BN
    patch_row, patch_col = t // (BN // TN) * TM, t % (BN // TN) * TN
    a_row, a_col = t // (BK // 4), t % (BK // 4) * 4
    b_row, b_col = t // (BN // 4), t % (BN // 4) * 4

    for i in range(TM):
        for j in range(TN):
            total[i, j] = 0

    for k0 in range(0, n, BK):
        for i in range(4):
            a_tile[a_col + i, a_row] = a[row0 + a_row, k0 + a_col + i]
            b_tile[b_row, b_col + i] = b[k0 + b_row, col0 + b_col + i]
        cuda.syncthreads()

        for k in range(BK):
            for i in range(TM):
                a_frag[i] = a_tile[k, patch_row + i]
            for j in range(TN):
                b_frag[j] = b_tile[k, patch_col + j]
            for i in range(TM):
                for j in range(TN):
                    total[i, j] += a_frag[i] * b_frag[j]
        cuda.syncthreads()

    for i in range(TM):
        for j in range(TN):
            c[row0 + patch_row + i, col0 + patch_col + j] = total[i, j]


@cuda.jit
def softmax(rows, cols, x, out):
    lane = cuda.threadIdx.x % 32
    row = cuda.blockIdx.x * (cuda.blockDim.x // 32) + cuda.threadIdx.x // 32
    if row >= rows:
        return

    peak = float32(-3.402823466e38)
    for c in range(lane, cols, 32):
        peak = max(peak, x[row, c])
    mask = 16
    while mask > 0:
        peak = max(peak, cuda.shfl_xor_sync(FULL_MASK, peak, mask))
        mask >>= 1

    total = float32(0)
    for c in range(lane, cols, 32):
        e = math.exp(x[row, c] - peak)
        out[row, c] = e
        total += e
    mask = 16
    while mask > 0:
        total += cuda.shfl_xor_sync(FULL_MASK, total, mask)
        mask >>= 1

    scale = float32(1) / total
    for c in range(lane, cols, 32):
        out[row, c] *= scale


RADIUS = 2


@cuda.jit
def conv2d(height, width, image, weights, out):
    x, y = cuda.grid(2)
    if x >= width or y >= height:
        return

    total = float32(0)
    for dy in range(-RADIUS, RADIUS + 1):
        for dx in range(-RADIUS, RADIUS + 1):
            sx, sy = x + dx, y + dy
            if sx >= 0 and sx < width and sy >= 0 and sy < height:
                total += image[sy, sx] * weights[dy + RADIUS, dx + RADIUS]
    out[y, x] = total


@cuda.jit
def mandelbrot(height, width, left, top, pitch, max_iterations, out):
    x, y = cuda.grid(2)
    if x >= width or y >= height:
        return

    cr, ci = left + float32(x) * pitch, top + float32(y) * pitch
    zr = zi = float32(0)
    count = 0
    while count < max_iterations and zr * zr + zi * zi <= float32(4):
        zr, zi = zr * zr - zi * zi + cr, float32(2) * zr * zi + ci
        count += 1
    out[y, x] = count


@cuda.jit
def nbody(n, softening2, bodies, accel):
    tile = cuda.shared.array((BLOCK, 4), float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    x = y = z = ax = ay = az = float32(0)
    if i < n:
        x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]

    for start in range(0, n, BLOCK):
        for field in range(4):
            tile[t, field] = bodies[start + t, field] if start + t < n else float32(0)
        cuda.syncthreads()

        for k in range(BLOCK):
            dx, dy, dz = tile[k, 0] - x, tile[k, 1] - y, tile[k, 2] - z
            inv_r = float32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + softening2)
            pull = tile[k, 3] * inv_r * inv_r * inv_r
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        cuda.syncthreads()

    if i < n:
        accel[i, 0], accel[i, 1], accel[i, 2], accel[i, 3] = ax, ay, az, 0


BINS = 256


@cuda.jit
def histogram(n, data, bins):
    counts = cuda.shared.array(BINS, uint32)
    for b in range(cuda.threadIdx.x, BINS, cuda.blockDim.x):
        counts[b] = 0
    cuda.syncthreads()

    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        cuda.atomic.add(counts, data[i], 1)
    cuda.syncthreads()

    for b in range(cuda.threadIdx.x, BINS, cuda.blockDim.x):
        cuda.atomic.add(bins, b, counts[b])


@cuda.jit
def spmv_csr(rows, row_start, columns, values, x, y):
    row = cuda.grid(1)
    if row < rows:
        total = float32(0)
        for j in range(row_start[row], row_start[row + 1]):
            total += values[j] * x[columns[j]]
        y[row] = total

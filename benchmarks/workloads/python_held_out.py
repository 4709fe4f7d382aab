"""The held-out kernels of `kernels/` as a user of numba.cuda would write them."""

import math

from lanewise import cuda
from lanewise.types import float32, int32, uint32


@cuda.jit
def stencil3d(n, u, out):
    x, y = cuda.grid(2)
    if x < 1 or x >= n - 1 or y < 1 or y >= n - 1:
        return

    for z in range(1, n - 1):
        around = u[z, y, x - 1] + u[z, y, x + 1] + u[z, y - 1, x] + u[z, y + 1, x]
        around += u[z - 1, y, x] + u[z + 1, y, x]
        out[z, y, x] = float32(0.4) * u[z, y, x] + float32(0.1) * around


DEPTH, TILE = 16, 64


@cuda.jit
def attention(n, q, k, v, out):
    keys = cuda.shared.array((TILE, DEPTH), float32)
    values = cuda.shared.array((TILE, DEPTH), float32)
    query, total = cuda.local.array(DEPTH, float32), cuda.local.array(DEPTH, float32)
    i = cuda.grid(1)

    for d in range(DEPTH):
        query[d], total[d] = q[i, d], 0
    peak, mass = float32(-1e30), float32(0)
    for start in range(0, n, TILE):
        for e in range(cuda.threadIdx.x, TILE * DEPTH, cuda.blockDim.x):
            j, d = e // DEPTH, e % DEPTH
            keys[j, d], values[j, d] = k[start + j, d], v[start + j, d]
        cuda.syncthreads()

        for j in range(TILE):
            score = float32(0)
            for d in range(DEPTH):
                score += query[d] * keys[j, d]
            higher = max(peak, score)
            decay, weight = math.exp(peak - higher), math.exp(score - higher)
            mass = mass * decay + weight
            for d in range(DEPTH):
                total[d] = total[d] * decay + weight * values[j, d]
            peak = higher
        cuda.syncthreads()

    for d in range(DEPTH):
        out[i, d] = total[d] / mass


@cuda.jit
def monte_carlo(n, throws, seeds, hits):
    i = cuda.grid(1)
    if i >= n:
        return

    state, inside = seeds[i], 0
    for _ in range(throws):
        state = uint32(state ^ (state << 13))
        state = uint32(state ^ (state >> 17))
        state = uint32(state ^ (state << 5))
        x, y = float32(state & 1023) / float32(1024), float32(state >> 22) / float32(1024)
        if x * x + y * y < float32(1):
            inside += 1
    cuda.atomic.add(hits, 0, inside)


@cuda.jit
def max_pool(planes, side, image, out):
    pooled, i = (side - 1) // 2, cuda.grid(1)
    if i >= planes * pooled * pooled:
        return

    x, y, plane = i % pooled, i // pooled % pooled, i // pooled // pooled
    best = float32(-1e30)
    for dy in range(3):
        for dx in range(3):
            best = max(best, image[plane, 2 * y + dy, 2 * x + dx])
    out[plane, y, x] = best


@cuda.jit
def median3x3(n, image, out):
    x, y = cuda.grid(2)
    if x >= n or y >= n:
        return

    window = cuda.local.array(9, int32)
    for dy in range(3):
        for dx in range(3):
            row, col = min(max(y + dy - 1, 0), n - 1), min(max(x + dx - 1, 0), n - 1)
            window[dy * 3 + dx] = image[row, col]
    for a in range(5):
        for b in range(a + 1, 9):
            window[a], window[b] = min(window[a], window[b]), max(window[a], window[b])
    out[y, x] = window[4]


HALF = 256


@cuda.jit
def fft512(cosines, sines, real, imag):
    re, im = cuda.shared.array(2 * HALF, float32), cuda.shared.array(2 * HALF, float32)
    t, row = cuda.threadIdx.x, cuda.blockIdx.x
    for e in range(t, 2 * HALF, HALF):
        re[e], im[e] = real[row, e], imag[row, e]
    cuda.syncthreads()

    span = 1
    while span <= HALF:
        k = t % span
        c, s = cosines[k * (HALF // span)], sines[k * (HALF // span)]
        ar, ai = re[t], im[t]
        br, bi = c * re[t + HALF] + s * im[t + HALF], c * im[t + HALF] - s * re[t + HALF]
        cuda.syncthreads()

        to = 2 * (t - k) + k
        re[to], im[to] = ar + br, ai + bi
        re[to + span], im[to + span] = ar - br, ai - bi
        cuda.syncthreads()
        span *= 2

    for e in range(t, 2 * HALF, HALF):
        real[row, e], imag[row, e] = re[e], im[e]


@cuda.jit
def lower_bound(n, entries, table, keys, places):
    i = cuda.grid(1)
    if i >= n:
        return

    key, low, high = keys[i], 0, entries
    while low < high:
        middle = (low + high) // 2
        if table[middle] < key:
            low = middle + 1
        else:
            high = middle
    places[i] = low


@cuda.jit
def column_moments(rows, cols, x, mean, variance):
    col = cuda.grid(1)
    if col >= cols:
        return

    total = squares = float32(0)
    for row in range(rows):
        total += x[row, col]
        squares += x[row, col] * x[row, col]
    mean[col] = total / rows
    variance[col] = squares / rows - mean[col] * mean[col]


@cuda.jit
def gemv_warp(n, a, x, y):
    lane = cuda.threadIdx.x % 32
    row = cuda.blockIdx.x * (cuda.blockDim.x // 32) + cuda.threadIdx.x // 32
    if row >= n:
        return

    total = float32(0)
    for k in range(lane, n, 32):
        total += a[row, k] * x[k]
    offset = 16
    while offset > 0:
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, offset)
        offset >>= 1
    if lane == 0:
        y[row] = total


@cuda.jit
def rotate_image(n, c, s, image, out):
    x, y = cuda.grid(2)
    if x >= n or y >= n:
        return

    middle, one = float32(n // 2), float32(1)
    dx, dy = float32(x) - middle, float32(y) - middle
    u, v = middle + c * dx - s * dy, middle + s * dx + c * dy
    value = float32(0)
    if 0 <= u < n - 1 and 0 <= v < n - 1:
        left, top = int(u), int(v)
        a, b = u - float32(left), v - float32(top)
        upper = (one - a) * image[top, left] + a * image[top, left + 1]
        lower = (one - a) * image[top + 1, left] + a * image[top + 1, left + 1]
        value = (one - b) * upper + b * lower
    out[y, x] = value

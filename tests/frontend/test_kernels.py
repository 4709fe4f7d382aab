"""Whole kernels of the kinds that people write, against NumPy."""

import math

import numpy as np

from lanewise import cuda
from lanewise.types import float32, int32, uint32, uint64

TILE = 4
BLOCK = 8


def _random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def test_tiled_matrix_product(run):
    def kernel(a, b, c):
        left = cuda.shared.array((TILE, TILE + 1), float32)
        right = cuda.shared.array(shape=(TILE, TILE), dtype=b.dtype)
        column, row = cuda.grid(2)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            left[ty, tx] = a[row, start + tx] if row < len(a) and start + tx < len(b) else 0
            right[ty, tx] = 0
            if column < b.shape[1] and start + ty < len(b):
                right[ty, tx] = b[start + ty, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += left[ty, k] * right[k, tx]
            cuda.syncthreads()
        if row < c.shape[0] and column < c.shape[1]:
            c[row, column] = total

    a, b, c = _random(5, 6), _random(3, 6).T, np.zeros((5, 3), np.float32)
    run(kernel, (1, 2), (TILE, TILE), a, b, c)
    np.testing.assert_allclose(c, a @ b, rtol=1e-6)


def test_softmax_with_a_block_reduction_that_takes_a_function(run):
    def reduced(value, combine):
        partial = cuda.shared.array(BLOCK, float32)
        t = cuda.threadIdx.x
        cuda.syncthreads()
        partial[t] = value
        half = cuda.blockDim.x >> 1
        while half:
            cuda.syncthreads()
            if t < half:
                partial[t] = combine(partial[t], partial[t + half])
            half >>= 1
        cuda.syncthreads()
        return partial[0]

    def kernel(x):
        mine = x[cuda.blockIdx.x, cuda.threadIdx.x :: BLOCK]
        largest = -math.inf
        for value in mine:
            largest = max(largest, value)
        largest = reduced(largest, max)
        for i in range(len(mine)):
            mine[i] = math.exp(mine[i] - largest)
        mine /= reduced(mine.sum(), lambda a, b: a + b)

    x = _random(2, 11)
    expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    run(kernel, 2, BLOCK, x)
    np.testing.assert_allclose(x, expected, rtol=1e-5)


def test_compaction_with_one_atomic_for_each_warp(run):
    def kernel(values, kept, count):
        for i in range(cuda.grid(1), len(values), cuda.gridsize(1)):
            if values[i] < 0.5:
                continue
            group = cuda.activemask()
            leader = cuda.ffs(group) - 1
            if cuda.laneid == leader:
                base = cuda.atomic.add(count, 0, cuda.popc(group))
            base = cuda.shfl_sync(group, base, leader)
            kept[base + cuda.popc(group & cuda.lanemask_lt())] = values[i]

    values, kept, count = _random(90), np.zeros(90, np.float32), np.zeros(1, np.int32)
    run(kernel, 1, 40, values, kept, count)
    assert sorted(kept[: count[0]]) == sorted(values[values >= 0.5])


def test_bitonic_sort_in_dynamic_shared_memory(run):
    def kernel(values):
        tile, t = cuda.shared.array(0, values.dtype), cuda.threadIdx.x
        tile[t] = values[t]
        size = 2
        while size <= len(tile):
            gap = size // 2
            while gap > 0:
                cuda.syncthreads()
                if (other := t ^ gap) > t and (tile[t] > tile[other]) == (t & size == 0):
                    tile[t], tile[other] = tile[other], tile[t]
                gap //= 2
            size *= 2
        cuda.syncthreads()
        values[t] = tile[t]

    values = _random(16)
    expected = np.sort(values)
    run(kernel, 1, 16, values, shared_bytes=values.nbytes)
    np.testing.assert_array_equal(values, expected)


def test_hashes_wrap_where_the_source_casts(run):
    def kernel(out):
        i = cuda.grid(1)
        z = uint64(i) + uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        h = uint32(2166136261)
        for shift in range(0, 64, 8):
            h = uint32((h ^ (z >> shift & 0xFF)) * 16777619)
        out[i] = h

    def expected(i):
        z, h = i + 0x9E3779B97F4A7C15, 2166136261
        for byte in ((z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64).to_bytes(8, "little"):
            h = (h ^ byte) * 16777619 % 2**32
        return h

    out = np.zeros(6, np.uint32)
    run(kernel, 2, 3, out)
    assert out.tolist() == list(map(expected, range(6)))


def test_tree_walk_with_a_stack(run):
    def kernel(children, sizes):
        root = cuda.grid(1)
        stack = cuda.local.array(8, int32)
        stack[0], depth = root, 1
        while depth:
            depth -= 1
            sizes[root] += 1
            for child in children[stack[depth]]:
                if child >= 0:
                    stack[depth] = child
                    depth += 1

    sizes = np.zeros(5, np.int32)
    run(kernel, 1, 5, np.array([[1, 2], [3, -1], [-1, -1], [-1, 4], [-1, -1]]), sizes)
    assert sizes.tolist() == [5, 3, 1, 2, 1]

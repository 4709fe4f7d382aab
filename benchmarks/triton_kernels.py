"""Triton kernels for the benchmarks, written as their users would."""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def gated(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    gate = tl.load(x + at, inside)
    tl.store(out + at, gate * tl.sigmoid(gate) * tl.load(y + at, inside), inside)


@triton.jit
def gelu(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n)
    tl.store(out + at, 0.5 * value * (1 + tl.erf(value * 0.7071067811865476)), at < n)


@triton.jit
def row_sum(x, out, columns, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(out + row, tl.sum(tl.load(x + row * columns + at, at < columns, 0.0)))


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    start = tl.program_id(0) * columns
    row = tl.load(x + start + at, at < columns, float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + start + at, weights / tl.sum(weights), at < columns)


@triton.jit
def layer_norm(x, scale, shift, out, columns, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    inside, start = at < columns, tl.program_id(0) * columns
    row = tl.load(x + start + at, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / columns, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / columns + 1e-5)
    result = normal * tl.load(scale + at, inside) + tl.load(shift + at, inside)
    tl.store(out + start + at, result, inside)


@triton.jit
def matmul(
    a, b, c, M, N, K, a_m, a_k, b_k, b_n,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(1) * BM + tl.arange(0, BM)
    cols = tl.program_id(0) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    left = a + (rows % M)[:, None] * a_m + depth[None, :] * a_k
    right = b + depth[:, None] * b_k + (cols % N)[None, :] * b_n
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        inside = depth < K - k * BK
        x, y = tl.load(left, inside[None, :], 0.0), tl.load(right, inside[:, None], 0.0)
        total = tl.dot(x, y, total, input_precision="ieee")
        left += BK * a_k
        right += BK * b_k
    inside = (rows < M)[:, None] & (cols < N)[None, :]
    tl.store(c + rows[:, None] * N + cols[None, :], total, inside)


@triton.jit
def attention(q, k, v, out, length, DIM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * length * DIM
    rows, dims = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, DIM)
    query = tl.load(q + head + rows[:, None] * DIM + dims[None, :]) * DIM**-0.5
    peak = tl.full((BM,), float("-inf"), tl.float32)
    weight, total = tl.zeros((BM,), tl.float32), tl.zeros((BM, DIM), tl.float32)
    for start in range(0, length, BN):
        at = head + (start + tl.arange(0, BN))[:, None] * DIM + dims[None, :]
        scores = tl.dot(query, tl.load(k + at).T, input_precision="ieee")
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        weight = weight * decay + tl.sum(weights, 1)
        total = tl.dot(weights, tl.load(v + at), total * decay[:, None], input_precision="ieee")
        peak = higher
    tl.store(out + head + rows[:, None] * DIM + dims[None, :], total / weight[:, None])

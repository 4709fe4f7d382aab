"""Kernels of other kinds, which were written after the CPU back end had been tuned on `cases`."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from benchmarks.workloads.cases import (
    EXACT,
    Arguments,
    Array,
    Case,
    Tolerance,
    cover,
    f32,
    f64,
    i32,
    uniform,
    unwritten,
)


def _stencil_args(rng: Generator, n: int) -> Arguments:
    return i32(n), uniform(rng, n, n, n), np.zeros((n, n, n), f32)


def _stencil(n: int, u: Array, out: Array) -> tuple[Array]:
    around = sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in range(3))
    return (np.pad((0.4 * u + 0.1 * around)[1:-1, 1:-1, 1:-1], 1),)


def _attention_args(rng: Generator, n: int) -> Arguments:
    return i32(n), *(uniform(rng, n, 16) for _ in range(3)), unwritten(n, 16)


def _attention(n: int, q: Array, k: Array, v: Array, out: Array) -> tuple[Array]:
    weights = np.exp(q.astype(f64) @ k.T)
    return (weights @ v / weights.sum(axis=1, keepdims=True),)


def _monte_carlo_args(rng: Generator, n: int) -> Arguments:
    return i32(n), i32(500), rng.integers(1, 2**32, n, np.uint32), np.zeros(1, np.uint32)


def _monte_carlo(n: int, throws: int, seeds: Array, hits: Array) -> tuple[Array]:
    state, inside = seeds.copy(), 0
    for _ in range(throws):
        state ^= state << 13
        state ^= state >> 17
        state ^= state << 5
        inside += np.count_nonzero((state & 1023) ** 2 + (state >> 22) ** 2 < 1024**2)
    return (np.array([inside]),)


_SIDE, _POOLED = 113, 56


def _pool_args(rng: Generator, planes: int) -> Arguments:
    image = uniform(rng, planes, _SIDE, _SIDE)
    return i32(planes), i32(_SIDE), image, unwritten(planes, _POOLED, _POOLED)


def _pool(planes: int, side: int, image: Array, out: Array) -> tuple[Array]:
    shifted = (image[:, y : y + side - 1 : 2, x : x + side - 1 : 2] for y, x in np.ndindex(3, 3))
    return (np.maximum.reduce(list(shifted)),)


def _median_args(rng: Generator, n: int) -> Arguments:
    return i32(n), rng.integers(0, 256, (n, n), np.uint8), np.zeros((n, n), np.uint8)


def _median(n: int, image: Array, out: Array) -> tuple[Array]:
    windows = sliding_window_view(np.pad(image, 1, "edge"), (3, 3)).reshape(n, n, 9)
    return (np.sort(windows)[..., 4],)


def _fft_args(rng: Generator, rows: int) -> Arguments:
    angles = np.arange(256) * math.pi / 256
    tables = np.cos(angles).astype(f32), np.sin(angles).astype(f32)
    return *tables, uniform(rng, rows, 512), uniform(rng, rows, 512)


def _fft(cosines: Array, sines: Array, real: Array, imag: Array) -> tuple[Array, Array]:
    spectrum = np.fft.fft(real.astype(f64) + 1j * imag)
    return spectrum.real, spectrum.imag


def _search_args(rng: Generator, n: int) -> Arguments:
    table = np.sort(uniform(rng, 50_000))
    return i32(n), i32(table.size), table, uniform(rng, n), unwritten(n, dtype=i32)


def _search(n: int, entries: int, table: Array, keys: Array, places: Array) -> tuple[Array]:
    return (np.searchsorted(table, keys),)


def _moments_args(rng: Generator, n: int) -> Arguments:
    return i32(n), i32(n), uniform(rng, n, n), unwritten(n), unwritten(n)


def _moments(rows: int, cols: int, x: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
    return x.mean(axis=0, dtype=f64), x.var(axis=0, dtype=f64)


def _gemv_args(rng: Generator, n: int) -> Arguments:
    return i32(n), uniform(rng, n, n), uniform(rng, n), unwritten(n)


def _gemv(n: int, a: Array, x: Array, y: Array) -> tuple[Array]:
    return (a @ x.astype(f64),)


def _rotate_args(rng: Generator, n: int) -> Arguments:
    return i32(n), f32(math.cos(0.3)), f32(math.sin(0.3)), uniform(rng, n, n), unwritten(n, n)


def _rotate(n: int, c: float, s: float, image: Array, out: Array) -> tuple[Array]:
    dy, dx = np.indices((n, n), f64) - n // 2
    u, v = n // 2 + c * dx - s * dy, n // 2 + s * dx + c * dy
    inside = (u >= 0) & (v >= 0) & (u < n - 1) & (v < n - 1)
    left, top = (np.where(inside, x, 0).astype(int) for x in (u, v))
    a, b = u - left, v - top
    upper, lower = ((1 - a) * image[y, left] + a * image[y, left + 1] for y in (top, top + 1))
    return (np.where(inside, (1 - b) * upper + b * lower, 0),)


CASES: tuple[Case, ...] = (
    Case(
        name="stencil3d", small=40, large=240, grid=cover(32, 8), block=(32, 8),
        make_args=_stencil_args, outputs=(2,), reference=_stencil, tolerance=Tolerance(atol=1e-6),
    ),
    Case(
        name="attention", small=256, large=3072, grid=cover(128), block=(128,),
        make_args=_attention_args, outputs=(4,), reference=_attention,
        tolerance=Tolerance(atol=1e-5),
    ),
    Case(
        name="monte_carlo", small=1000, large=100_000, grid=cover(256), block=(256,),
        make_args=_monte_carlo_args, outputs=(3,), reference=_monte_carlo, tolerance=EXACT,
    ),
    Case(
        name="max_pool", small=2, large=1024, grid=lambda planes: cover(256)(planes * _POOLED**2),
        block=(256,), make_args=_pool_args, outputs=(3,), reference=_pool, tolerance=EXACT,
    ),
    Case(
        name="median3x3", small=70, large=2000, grid=cover(16, 16), block=(16, 16),
        make_args=_median_args, outputs=(2,), reference=_median, tolerance=EXACT,
    ),
    Case(
        name="fft512", small=3, large=4096, grid=cover(1), block=(256,),
        make_args=_fft_args, outputs=(2, 3), reference=_fft, tolerance=Tolerance(atol=1e-4),
    ),
    Case(
        name="lower_bound", small=1000, large=500_000, grid=cover(256), block=(256,),
        make_args=_search_args, outputs=(4,), reference=_search, tolerance=EXACT,
    ),
    Case(
        name="column_moments", small=300, large=4000, grid=cover(128), block=(128,),
        make_args=_moments_args, outputs=(3, 4), reference=_moments, tolerance=Tolerance(atol=1e-5),
    ),
    Case(
        name="gemv_warp", small=75, large=4200, grid=cover(8), block=(256,),
        make_args=_gemv_args, outputs=(3,), reference=_gemv, tolerance=Tolerance(atol=1e-4),
    ),
    # Rounding moves a sample by a small part of a pixel, and a few across the edge.
    Case(
        name="rotate_image", small=70, large=2000, grid=cover(16, 16), block=(16, 16),
        make_args=_rotate_args, outputs=(4,), reference=_rotate,
        tolerance=Tolerance(atol=2e-3, outliers=1e-3),
    ),
)  # fmt: skip

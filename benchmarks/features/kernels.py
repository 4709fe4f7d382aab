"""One small kernel for each feature of the languages.

In Python, each is a function of the element's number, which Numba's CPU compiler can run too.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint8, uint32, uint64

Random = np.random.Generator


class Feature(NamedTuple):
    body: Callable[..., None]
    """Takes the number, an array to read, and one to write."""
    arrays: Callable[[Random, int], tuple[Any, Any]]
    types: tuple[str, str]
    in_c: str
    """The same, with `i`, `n`, `x` and `y` at hand."""


FEATURES: dict[str, Feature] = {}


def feature(arrays: Callable[[Random, int], tuple[Any, Any]], types: str, in_c: str) -> Any:
    source, target = types.split(" -> ")

    def add(body: Callable[..., None]) -> None:
        FEATURES[body.__name__] = Feature(body, arrays, (source, target), in_c)

    return add


def reals(dtype: Any, *row: int, out: Any = None) -> Callable[[Random, int], tuple[Any, Any]]:
    return lambda rng, n: (rng.uniform(0.1, 9, (n, *row)).astype(dtype), np.zeros(n, out or dtype))


def integers(dtype: Any, *row: int, out: Any = None) -> Callable[[Random, int], tuple[Any, Any]]:
    most = np.iinfo(dtype).max
    return lambda rng, n: (rng.integers(1, most, (n, *row), dtype), np.zeros(n, out or dtype))


@feature(reals("f8"), "double -> double", "y[i] = tanh(x[i]) * exp(-x[i]) + log(x[i]);")
def math_in_doubles(i, x, y):
    y[i] = math.tanh(x[i]) * math.exp(-x[i]) + math.log(x[i])


@feature(reals("f4"), "float -> float", "float s, c; sincosf(x[i], &s, &c); y[i] = 3 + s * c;")
def sine_and_cosine(i, x, y):
    y[i] = float32(3) + math.sin(x[i]) * math.cos(x[i])


@feature(reals("f4"), "float -> float", "y[i] = powf(x[i], 2.2f) * rsqrtf(x[i]);")
def powers(i, x, y):
    y[i] = x[i] ** float32(2.2) / math.sqrt(x[i])


@feature(reals("f4"), "float -> float", "y[i] = fmodf(x[i] * 40, 7) + roundf(x[i] * 0.9f);")
def float_remainder(i, x, y):
    y[i] = x[i] * float32(40) % float32(7) + np.rint(x[i] * float32(0.9))


@feature(
    lambda rng, n: (rng.uniform(1, 2, 2 * n).astype("f4").view("c8"), np.zeros(n, "c8")),
    "float2 -> float2",
    "y[i] = cuCdivf(cuCmulf(x[i], x[i]), cuCaddf(x[i], {1, 0}));",
)
def complex_numbers(i, x, y):
    y[i] = x[i] * x[i] / (x[i] + float32(1))


PARTICLE = np.dtype([("x", "f4"), ("y", "f4"), ("mass", "f4"), ("kind", "i4"), ("age", "i4")])


@feature(
    lambda rng, n: (rng.uniform(1, 2, 5 * n).astype("f4").view(PARTICLE), np.zeros(n, "f4")),
    "Particle -> float",
    "y[i] = x[i].kind & 1 ? x[i].mass * x[i].x : x[i].y;",
)
def records(i, x, y):
    y[i] = x[i].mass * x[i].x if x[i].kind & 1 else x[i].y


@feature(
    integers("u1", 3),
    "uchar3 -> unsigned char",
    "y[i] = (77 * x[i].x + 150 * x[i].y + 29 * x[i].z) >> 8;",
)
def bytes_to_grey(i, x, y):
    y[i] = uint8((77 * x[i, 0] + 150 * x[i, 1] + 29 * x[i, 2]) >> 8)


@feature(integers("i8"), "long -> long", "y[i] = x[i] % 1000003 + x[i] / 86400 / (i + 1);")
def wide_division(i, x, y):
    y[i] = x[i] % 1000003 + x[i] // 86400 // (i + 1)


@feature(
    integers("u8"),
    "size_t -> size_t",
    "size_t h = x[i]; for (int k = 0; k < 3; k++) h = (h ^ h >> 31) * 0x9E3779B97F4A7C15;y[i] = h;",
)
def wide_hash(i, x, y):
    h = x[i]
    for _ in range(3):
        h = (h ^ h >> uint64(31)) * uint64(0x9E3779B97F4A7C15)
    y[i] = h


@feature(
    integers("i4"),
    "int -> int",
    "int a = x[i], b = i + 1; while (b) { int r = a % b; a = b; b = r; } y[i] = a;",
)
def euclid(i, x, y):
    a, b = x[i], i + 1
    while b:
        a, b = b, a % b
    y[i] = a


@feature(
    integers("u4"),
    "unsigned -> unsigned",
    "unsigned c = x[i]; for (int k = 0; k < 32; k++) c = c & 1 ? c >> 1 ^ 0xEDB88320 : c >> 1;"
    "y[i] = c;",
)
def checksum_bits(i, x, y):
    c = x[i]
    for _ in range(32):
        c = uint32(c >> 1 ^ 0xEDB88320) if c & 1 else uint32(c >> 1)
    y[i] = c


CURVE = np.sqrt(np.arange(256), dtype=np.float32)


@feature(integers("u1", out="f4"), "unsigned char -> float", "y[i] = CURVE[x[i]];")
def constant_table(i, x, y):
    y[i] = CURVE[x[i]]


@feature(
    reals("f4", 24),
    "float -> float",
    "float s = 0; for (int k = 0; k < 24; k++) s = fmaxf(s, x[i * 24 + k]); y[i] = s;",
)
def row_views(i, x, y):
    y[i] = x[i, :].max()


@feature(reals("f8"), "double -> double", "y[i] = x[n - 1 - i] - x[i / 2];")
def reversed_views(i, x, y):
    y[i] = x[::-1][i] - x[i // 2]


@feature(
    reals("f4", 8, out="i4"),
    "float -> int",
    "int k = 0; while (k < 8 && x[i * 8 + k] < 7) k++; y[i] = k;",
)
def early_exit(i, x, y):
    k = 0
    while k < 8 and x[i, k] < 7:
        k += 1
    y[i] = k


@feature(
    reals("f8"),
    "double -> double",
    "double r = x[i]; while (fabs(r * r - x[i]) > 1e-9) r = (r + x[i] / r) / 2; y[i] = r;",
)
def newton(i, x, y):
    r = x[i]
    while abs(r * r - x[i]) > 1e-9:
        r = (r + x[i] / r) / 2
    y[i] = r


@feature(reals("f8", out="i8"), "double -> long", "y[i] = (long)(x[i] * 1e12) + lrint(x[i]);")
def wide_conversions(i, x, y):
    y[i] = int(x[i] * 1e12) + round(x[i])


@feature(
    integers("u1", 48, out="i4"),
    "unsigned char -> int",
    "int s = 0; for (int k = 0; k < 48; k++) s += x[i * 48 + k] > 100; y[i] = s;",
)
def byte_rows(i, x, y):
    count = 0
    for k in range(x.shape[1]):
        count += x[i, k] > 100
    y[i] = count


@feature(
    reals("f4", out="u1"),
    "float -> unsigned char",
    "bool on = false; for (int k = 1; k < 40; k++) if (x[i] * 3 > k && sqrtf(x[i] * k) < 5)"
    " on = !on; y[i] = on;",
)
def flags(i, x, y):
    on = False
    for k in range(1, 40):
        if x[i] * float32(3) > k and math.sqrt(x[i] * float32(k)) < 5:
            on = not on
    y[i] = on


@feature(
    integers("i2", out="i4"),
    "short -> int",
    "long d = 2; while (d * d <= x[i] && x[i] % d) d++; y[i] = d;",
)
def trial_division(i, x, y):
    d = 2
    while d * d <= x[i] and x[i] % d:
        d += 1
    y[i] = d


IN_C = f"""
#include <cuComplex.h>
struct Particle {{ float x, y, mass; int kind, age; }};
__constant__ float CURVE[] = {{{", ".join(map(repr, CURVE.tolist()))}}};
""" + "".join(
    f"__global__ void {name}(int n, const {x.types[0]}* x, {x.types[1]}* y) {{\n"
    f"  int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) {{ {x.in_c} }}\n}}\n"
    for name, x in FEATURES.items()
)

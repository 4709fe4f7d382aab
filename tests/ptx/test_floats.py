"""Floating-point instructions against exact arithmetic, rounded once."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from ptx.support import evaluated

MODES = ("rn", "rz", "rm", "rp")
ROWS = 512


class Format(NamedTuple):
    bits: int
    fraction: int

    @property
    def bias(self):
        return (1 << self.bits - self.fraction - 2) - 1

    @property
    def infinity(self):
        return 2 * self.bias + 1 << self.fraction

    def value(self, word):
        exponent, fraction = divmod(word % (1 << self.bits - 1), 1 << self.fraction)
        whole = fraction + (bool(exponent) << self.fraction)
        size = whole * Fraction(2) ** (max(exponent, 1) - self.bias - self.fraction)
        return -size if word >> self.bits - 1 & 1 else size

    def word(self, exact, mode):
        size, negative = abs(exact), exact < 0
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        exponent = max(exponent - (size < Fraction(2) ** exponent), 1 - self.bias)
        outward = mode == ("rm" if negative else "rp")
        to_whole = round if mode == "rn" else math.ceil if outward else math.floor
        whole = to_whole(size / Fraction(2) ** (exponent - self.fraction))
        word = (exponent + self.bias - 1 << self.fraction) + whole
        return min(word, self.infinity - (mode != "rn" and not outward)) | negative << self.bits - 1

    def samples(self, seed):
        """Three columns of finite words: anything, near one, sparse, and near the ends."""
        random, top, shape = np.random.default_rng(seed), 2 * self.bias, (3, ROWS)
        centres = random.choice([self.bias, self.bias, 0, top, self.bias // 2], shape)
        exponents = np.clip(centres + random.integers(-6, 7, shape), 0, top)
        exponents = np.where(random.random(shape) < 0.2, random.integers(0, top, shape), exponents)
        fractions = random.integers(0, 1 << self.fraction, shape)
        fractions &= np.where(random.random(shape) < 0.4, 1 | 3 << self.fraction - 2, -1)
        signs = random.integers(0, 2, shape) << self.bits - 1
        return (signs | exponents << self.fraction | fractions).astype(f"u{self.bits // 8}")


FORMATS = {
    "f16": Format(16, 10),
    "bf16": Format(16, 7),
    "f32": Format(32, 23),
    "f64": Format(64, 52),
}


def root(x):
    """Exact, or else close enough that it rounds as the root does."""
    whole = math.isqrt(int(x * 4**1200))
    return Fraction(2 * whole + (whole**2 != x * 4**1200), 2**1201)


ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "fma": lambda a, b, c: a * b + c,
    "div": lambda a, b: b and a / b,
    "rcp": lambda a: a and 1 / a,
    "sqrt": lambda a: a > 0 and root(a),
}
OPERANDS = {"fma": "a, b, c", "rcp": "a", "sqrt": "a"}


def assert_rounded(results, exact, target, mode, text):
    for row, (word, value) in enumerate(zip(results.tolist(), exact, strict=True)):
        assert not value or word == target.word(Fraction(value), mode), (text, row)


@pytest.mark.parametrize("type", FORMATS)
def test_arithmetic_is_rounded_as_asked(type):
    format, is_narrow = FORMATS[type], type.endswith("16")
    names, modes = (list(ARITHMETIC)[:4], MODES[:1]) if is_narrow else (ARITHMETIC, MODES)
    texts = {
        f"{name}.{mode}.{type} d{format.bits}, {OPERANDS.get(name, 'a, b')}": (name, mode)
        for name in names
        for mode in modes
    }
    columns = format.samples(0)
    values = [list(map(format.value, column)) for column in columns.tolist()]
    exact = {
        name: list(map(ARITHMETIC[name], *values[: OPERANDS.get(name, ",").count(",") + 1]))
        for name in names
    }
    for text, results in evaluated(list(texts), *columns).items():
        assert_rounded(results, exact[texts[text][0]], format, texts[text][1], text)


@pytest.mark.parametrize("source", ["f32", "f64", "s32", "u64", "s64"])
def test_conversions_to_floats_are_rounded_as_asked(source):
    format = FORMATS[f"f{source[1:]}"]
    column = format.samples(1)[0]
    if source[0] == "f":
        exact = list(map(format.value, column.tolist()))
    else:
        column = column.view(source.replace("s", "i")[0] + str(column.itemsize))
        column >>= np.arange(ROWS, dtype=column.dtype) % format.bits
        exact = column.tolist()
    targets = {t: f for t, f in FORMATS.items() if source[0] != "f" or f.bits < format.bits}
    texts = {
        f"cvt.{m}.{t}.{source} d{f.bits}, a": (f, m) for t, f in targets.items() for m in MODES
    }
    for text, results in evaluated(list(texts), column).items():
        assert_rounded(results, exact, *texts[text], text)


def test_conversions_to_integers_saturate():
    x = np.array([-1e30, -3e9, -300.5, -2.5, -0.5, 0.5, 1.5, 2.75, 255.5, 3e9, 1e30, np.inf], "f4")
    roundings = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
    types = {"s8": np.int8, "u16": np.uint16, "s32": np.int32, "u32": np.uint32, "s64": np.int64}
    texts = {f"cvt.{r}.{t}.f32 d64, a": (roundings[r], types[t]) for r in roundings for t in types}
    for text, results in evaluated(list(texts), x, block=12).items():
        to_whole, limits = texts[text][0], np.iinfo(texts[text][1])
        expected = [int(min(max(v, limits.min), limits.max)) for v in to_whole(x).tolist()]
        assert results.view(np.int64).tolist() == expected, text


TINY, NAN, INF = 1e-40, math.nan, math.inf
SPECIAL_CASES = [
    ("add.ftz.f32", (TINY, TINY), 0.0),
    ("mul.ftz.f32", (-1e-20, 1e-20), -0.0),
    ("mul.ftz.f32", (TINY, 1e30), 0.0),
    ("add.sat.f32", (0.75, 0.5), 1.0),
    ("add.sat.f32", (NAN, 0.5), 0.0),
    ("add.rm.f32", (1.0, -1.0), -0.0),
    ("add.rp.f32", (1.0, -1.0), 0.0),
    ("add.rz.f32", (INF, 1.0), INF),
    ("div.rz.f32", (1.0, -0.0), -INF),
    ("max.f32", (-0.0, 0.0), 0.0),
    ("min.f32", (0.0, -0.0), -0.0),
    ("min.f32", (NAN, 2.0), 2.0),
    ("max.NaN.f32", (NAN, 2.0), NAN),
    ("copysign.f32", (-1.0, 2.0), -2.0),
    ("set.ltu.f32.f32", (NAN, 2.0), 1.0),
    ("set.ne.f32.f32", (NAN, 2.0), 0.0),
    ("set.eq.ftz.f32.f32", (TINY, 0.0), 1.0),
    ("ex2.approx.ftz.f32", (-130.0,), 0.0),
    ("lg2.approx.ftz.f32", (TINY,), -INF),
    ("rsqrt.approx.f32", (0.25,), 2.0),
    ("cvt.rmi.f32.f32", (-0.5,), -1.0),
    ("cvt.rna.tf32.f32", (1 + 2**-11,), 1 + 2**-10),
]


def test_special_values_and_modes():
    texts = [f"{name} d32, {', '.join('ab'[: len(given)])}" for name, given, _ in SPECIAL_CASES]
    columns = np.array([(*given, 0)[:2] for _, given, _ in SPECIAL_CASES], np.float32).T.copy()
    results = evaluated(texts, *columns, block=len(texts))
    for row, (text, (_, _, expected)) in enumerate(zip(texts, SPECIAL_CASES, strict=True)):
        assert repr(float(np.uint32(results[text][row]).view("f4"))) == repr(expected), text


def test_a_product_is_fused_unless_its_rounding_is_named():
    a, c = (np.array([x], np.float32) for x in (1 + 2**-12, 1 + 2**-11))
    texts = {
        "mul.f32 e32, a, a; sub.f32 d32, e32, b": 2**-24,
        "mul.f32 e32, a, a; sub.f32 d32, b, e32": -(2**-24),
        "mul.ftz.f32 e32, a, a; sub.ftz.f32 d32, e32, b": 2**-24,
        "mul.rn.f32 e32, a, a; sub.f32 d32, e32, b": 0,
        "mul.f32 e32, a, a; sub.rn.f32 d32, e32, b": 0,
        "mul.sat.f32 e32, a, a; sub.f32 d32, e32, b": -(2**-11),
    }
    for text, result in evaluated(list(texts), a, c, block=1).items():
        assert result.astype(np.uint32).view("f4") == texts[text], text


def test_the_floor_within_nvidias_exp():
    x = np.append(np.linspace(-0.1, 1.1, ROWS - 253), np.arange(253) / 252).astype(np.float32)
    (results,) = evaluated(
        ["cvt.sat.f32.f32 e32, a; fma.rm.f32 d32, e32, 252.0, 12582913.0"], x
    ).values()
    assert (
        results.astype(np.uint32).view("f4") == np.floor(x.clip(0, 1) * np.float64(252)) + 12582913
    ).all()


@pytest.mark.parametrize(
    ("type", "format", "largest"), [("e4m3", Format(8, 3), 448), ("e5m2", Format(8, 2), 57344)]
)
def test_eight_bit_floats(type, format, largest):
    finite = sorted((abs(format.value(word)), word % 2) for word in range(127))
    finite = [pair for pair in finite if pair[0] <= largest]
    x = np.float32(
        np.random.default_rng(0).integers(-64, 64, ROWS) * 2.0 ** (np.arange(ROWS) % 34 - 20)
    )
    there_and_back = f"cvt.rn.satfinite.{type}x2.f32 d16, b, a; cvt.rn.f16x2.{type}x2 d32, d16"
    results = evaluated([there_and_back], x, -x)[there_and_back].astype(np.uint32).view("f2")
    nearest = [min(finite, key=lambda p: (abs(p[0] - abs(v)), p[1]))[0] for v in x.tolist()]
    expected = np.copysign(np.array(nearest, float), x)
    assert (results[::2] == expected).all() and (results[1::2] == -expected).all()

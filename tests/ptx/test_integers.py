"""Integer instructions against the PTX manual's definitions, written with Python's integers."""

import numpy as np
import pytest
from ptx.support import evaluated

EDGES = [0, 1, 2, 7, 8, 15, 16, 31, 32, 33, 63, 64, 255, 256, -1, -2]


def signed(x, bits=32):
    return (x + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def field(x, start, width, is_signed=False):
    bits = x >> start & (1 << width) - 1
    return signed(bits, width) if is_signed and width else bits


def clamp(x, low, high):
    return min(max(x, low), high)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def permuted(a, b, selector):
    digits = [field(selector, 4 * n, 4) for n in range(4)]
    chosen = [field(b << 32 | a, 8 * (digit & 7), 8) for digit in digits]
    return sum(
        (255 * (x >> 7) if d & 8 else x) << 8 * n
        for n, (x, d) in enumerate(zip(chosen, digits, strict=True))
    )


def inserted(a, b, start, width):
    mask = (1 << width) - 1 << start
    return b & ~mask | a << start & mask


def nth_set(mask, base, offset):
    places = range(base, -1, -1) if offset < 0 else range(base, 32 if offset else base + 1)
    found = [place for place in places if mask >> place & 1]
    return found[max(abs(offset), 1) - 1] if len(found) >= max(abs(offset), 1) else -1


def dot(a, b, width, signs, first=0):
    pairs = (
        (field(a, width * n, width, signs[0]), field(b, 8 * (first + n), 8, signs[1]))
        for n in range(32 // width)
    )
    return sum(x * y for x, y in pairs)


def at_width(n):
    """A definition may give None, where the manual leaves the result open."""

    def s(x):
        return signed(x, n)

    def shift(name):
        return f"cvt.u32.u{n} e32, b; {name} d{n}, a, e32"

    return {
        f"sub.s{n} d{n}, a, b": lambda a, b, c: a - b,
        f"mad.lo.s{n} d{n}, a, b, c": lambda a, b, c: a * b + c,
        f"mul.hi.u{n} d{n}, a, b": lambda a, b, c: a * b >> n,
        f"mad.hi.s{n} d{n}, a, b, c": lambda a, b, c: (s(a) * s(b) >> n) + c,
        f"div.u{n} d{n}, a, b": lambda a, b, c: a // b if b else None,
        f"rem.u{n} d{n}, a, b": lambda a, b, c: a % b if b else None,
        f"div.s{n} d{n}, a, b": lambda a, b, c: (
            quotient(s(a), s(b)) if s(b) not in (0, -1) else None
        ),
        f"div.s{n} d{n}, a, -1": lambda a, b, c: -a if a != 1 << n - 1 else None,
        f"rem.s{n} d{n}, a, b": lambda a, b, c: a - b * quotient(s(a), s(b)) if b else None,
        f"abs.s{n} d{n}, a": lambda a, b, c: abs(s(a)),
        f"min.s{n} d{n}, a, b": lambda a, b, c: min(s(a), s(b)),
        f"max.u{n} d{n}, a, b": lambda a, b, c: max(a, b),
        f"sad.s{n} d{n}, a, b, c": lambda a, b, c: abs(s(a) - s(b)) + c,
        f"not.b{n} d{n}, a": lambda a, b, c: ~a,
        f"cnot.b{n} d{n}, a": lambda a, b, c: not a,
        shift(f"shl.b{n}"): lambda a, b, c: a << min(b % 2**32, n),
        shift(f"shr.u{n}"): lambda a, b, c: a >> b % 2**32,
        shift(f"shr.s{n}"): lambda a, b, c: s(a) >> b % 2**32,
        f"setp.le.s{n} p, a, b": lambda a, b, c: s(a) <= s(b),
        f"setp.hi.u{n} p, a, b": lambda a, b, c: a > b,
        f"setp.ne.b{n} q, a, c; setp.ge.and.u{n} p, a, b, !q": lambda a, b, c: a >= b and a == c,
        f"set.lt.u32.s{n} d32, a, b": lambda a, b, c: -(s(a) < s(b)),
        f"cvt.s64.s{n} d64, a": lambda a, b, c: s(a),
        "cvt.s32.s8 d32, a": lambda a, b, c: signed(a, 8),
        f"cvt.sat.s8.s{n} d32, a": lambda a, b, c: clamp(s(a), -128, 127),
        f"cvt.sat.u8.s{n} d32, a": lambda a, b, c: clamp(s(a), 0, 255),
        f"cvt.sat.s16.u{n} d16, a": lambda a, b, c: min(a, 32767),
    }


def words(n):
    def s(x):
        return signed(x, n)

    def bounds(name):
        return f"cvt.u32.u{n} e32, c; {name}"

    return {
        f"popc.b{n} d32, a": lambda a, b, c: a.bit_count(),
        f"clz.b{n} d32, a": lambda a, b, c: n - a.bit_length(),
        f"brev.b{n} d{n}, a": lambda a, b, c: int(f"{a:0{n}b}"[::-1], 2),
        f"bfind.s{n} d32, a": lambda a, b, c: max(s(a), ~s(a)).bit_length() - 1,
        f"bfind.shiftamt.u{n} d32, a": lambda a, b, c: n - a.bit_length() if a else -1,
        bounds(f"bfe.u{n} d{n}, a, e32, 9"): lambda a, b, c: field(a, c & 255, 9),
        bounds(f"bfe.s{n} d{n}, a, 20, e32"): lambda a, b, c: field(s(a), 20, c & 255, True),
        bounds(f"bfi.b{n} d{n}, a, b, e32, 5"): lambda a, b, c: inserted(a, b, c & 255, 5),
        bounds(f"bfi.b{n} d{n}, a, b, 3, e32"): lambda a, b, c: inserted(a, b, 3, c & 255),
        f"add.cc.u{n} d{n}, a, b; addc.cc.u{n} d{n}, c, 0; addc.u{n} d{n}, 0, 0": (
            lambda a, b, c: (a + b >> n) + c >> n
        ),
        f"sub.cc.u{n} d{n}, a, b; subc.u{n} d{n}, c, 1": lambda a, b, c: c - 1 - (a < b),
        f"mad.lo.cc.u{n} d{n}, a, b, c; madc.hi.u{n} d{n}, a, b, 0": lambda a, b, c: a * b + c >> n,
    }


ONLY_32 = {
    "mul.wide.s32 d64, a, b": lambda a, b, c: signed(a) * signed(b),
    "mad.wide.u32 d64, a, b, 5": lambda a, b, c: a * b + 5,
    "mul24.hi.s32 d32, a, b": lambda a, b, c: signed(a, 24) * signed(b, 24) >> 16,
    "mad24.lo.u32 d32, a, b, c": lambda a, b, c: field(a, 0, 24) * field(b, 0, 24) + c,
    "add.sat.s32 d32, a, b": lambda a, b, c: clamp(signed(a) + signed(b), -(2**31), 2**31 - 1),
    "dp4a.s32.u32 d32, a, b, c": lambda a, b, c: c + dot(a, b, 8, (True, False)),
    "dp2a.hi.u32.s32 d32, a, b, c": lambda a, b, c: c + dot(a, b, 16, (False, True), 2),
    "lop3.b32 d32, a, b, c, (0xF0 & 0xCC) | 0x55": lambda a, b, c: a & b | ~c,
    "shf.l.wrap.b32 d32, a, b, c": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "shf.r.clamp.b32 d32, a, b, c": lambda a, b, c: (b << 32 | a) >> min(c, 32),
    "prmt.b32 d32, a, b, c": permuted,
    "prmt.b32.f4e d32, a, b, c": lambda a, b, c: (b << 32 | a) >> 8 * (c & 3),
    "bmsk.clamp.b32 d32, a, b": lambda a, b, c: (1 << min(b, 32)) - 1 << min(a, 32),
    "szext.wrap.s32 d32, a, b": lambda a, b, c: field(a, 0, b % 32, True),
    "fns.b32 d32, a, b, 2": lambda a, b, c: nth_set(a, b, 2) if b < 32 else None,
    "fns.b32 d32, a, 20, c": lambda a, b, c: (
        nth_set(a, 20, signed(c)) if c < 64 or c > 2**32 - 9 else None
    ),
    "slct.b32.s32 d32, a, b, c": lambda a, b, c: a if signed(c) >= 0 else b,
    "mov.b64 d64, {a, b}": lambda a, b, c: b << 32 | a,
    "mov.b32 {_, d16}, a; mov.b16 d16, d16": lambda a, b, c: a >> 16,
    "cvt.pack.sat.u8.s32.b32 d32, a, b, c": (
        lambda a, b, c: c << 16 | clamp(signed(a), 0, 255) << 8 | clamp(signed(b), 0, 255)
    ),
}
DEFINITIONS = {
    16: at_width(16),
    32: at_width(32) | words(32) | ONLY_32,
    64: at_width(64) | words(64),
}


@pytest.mark.parametrize("bits", DEFINITIONS)
def test_instructions_match_their_definitions(bits):
    random, dtype, top = np.random.default_rng(bits), np.dtype(f"u{bits // 8}"), 1 << bits - 1
    edges = np.array([x % 2**bits for x in (*EDGES, top, top - 1, top + 1)], dtype)
    anything = random.integers(0, 2**bits, (3, 2048), dtype)
    columns = np.where(random.random((3, 2048)) < 0.6, random.choice(edges, (3, 2048)), anything)
    for text, results in evaluated(list(DEFINITIONS[bits]), *columns).items():
        width = int(text.rpartition(";")[2].split()[1].strip("dp,") or 1)
        for row, result in zip(columns.T.tolist(), results.tolist(), strict=True):
            expected = DEFINITIONS[bits][text](*row)
            assert expected is None or result == expected % 2**width, (text, row)

"""The floating-point formats below float32. Their values are held as bits, and are all float32s."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.expression import Expr, apply, copysign, select
from lanewise.ir.rounding import Side
from lanewise.ir.types import F32, I8, I16, I32, Type


class Format(NamedTuple):
    held_as: Type
    tiny: float
    """The least normal number."""
    largest: float
    widen: Callable[[Expr], Expr]
    nearest: Callable[[Expr], Expr]
    """For the formats of 8 bits, the operand must not be beyond `largest`."""

    def narrow(self, x: Expr, mode: str = "rn") -> Expr:
        bits = self.nearest(x)
        return bits if mode == "rn" else Side.of(x - self.widen(bits)).stepped(bits, mode)

    def flushed(self, x: Expr) -> Expr:
        return select(abs(x) < self.tiny, copysign(0.0, x), x)


def shortened(x: Expr, dropped: int, mode: str) -> Expr:
    """The bits of a float32 that is rounded so that its last `dropped` bits are zero."""
    bits, half = x.bits(), 1 << dropped - 1
    if mode != "rz":
        bits += half if mode == "rna" else ((bits >> dropped) & 1) + (half - 1)
    return select(x.equals(x), bits, I32.highest) & -(1 << dropped)


def _from_half(bits: Expr) -> Expr:
    return bits.convert(ops.FROM_HALF, F32)


def _to_half(x: Expr) -> Expr:
    return x.convert(ops.TO_HALF, I16)


def _on_grid(x: Expr, fraction_bits: int, tiny: float) -> Expr:
    """Rounds the magnitude by adding a number whose ulp is the format's."""
    binade = apply(ops.FMAX, (x.bits() & 0x7F800000).as_float(), tiny)
    magic = binade * 2.0 ** (23 - fraction_bits)
    return (abs(x) + magic) - magic


def _signed_byte(x: Expr, magnitude: Expr) -> Expr:
    signed = select(x.bits() < 0, magnitude | 0x80, magnitude)
    return select(x.equals(x), signed, 0x7F).convert(ops.TRUNC, I8)


def _from_e4m3(bits: Expr) -> Expr:
    """Its fields fit those of a float16 that is 256 times smaller."""
    value = _from_half((bits.convert(ops.SEXT, I16) << 7) & ~0x4000) * 256.0
    return select((bits & 0x7F).equals(0x7F), math.nan, value)


F16 = Format(I16, 2.0**-14, 65504.0, _from_half, _to_half)
BF16 = Format(
    I16,
    2.0**-126,
    255 * 2.0**120,
    lambda bits: (bits.convert(ops.ZEXT, I32) << 16).as_float(),
    lambda x: (shortened(x, 16, "rn") >> 16).convert(ops.TRUNC, I16),
)
E4M3 = Format(
    I8,
    2.0**-6,
    448.0,
    _from_e4m3,
    lambda x: _signed_byte(x, _to_half(_on_grid(x, 3, 2.0**-6) * 2.0**-8) >> 7),
)
E5M2 = Format(
    I8,
    2.0**-14,
    57344.0,
    lambda bits: _from_half(bits.convert(ops.ZEXT, I16) << 8),
    lambda x: _signed_byte(x, _to_half(_on_grid(x, 2, 2.0**-14)) >> 8),
)

"""PTX's names for the formats below float32, and how its registers pack them."""

from __future__ import annotations

from lanewise.frontend.ptx.step import Step
from lanewise.frontend.ptx.syntax import Operand
from lanewise.ir.expression import Expr
from lanewise.ir.narrow_floats import BF16, E4M3, E5M2, F16, Format
from lanewise.ir.types import integer

FORMATS = {"f16": F16, "bf16": BF16, "e4m3": E4M3, "e5m2": E5M2}
HALF_TYPES = ("f16", "f16x2", "bf16", "bf16x2")
NARROW_TYPES = (*HALF_TYPES, "e4m3x2", "e5m2x2")

TF32_DROPPED = 13
"""A tf32 is a float32 without this many bits at its end."""


def packing(name: str) -> tuple[Format, int]:
    """The format of a type such as `f16x2`, and how many values of it the type packs."""
    return FORMATS[name.removesuffix("x2")], 2 if name.endswith("x2") else 1


def read_packed(s: Step, which: int | Operand, type: str) -> list[Expr]:
    """The values that one register packs, widened, lowest first."""
    format, count = packing(type)
    word = s.read(which, integer(count * format.held_as.bits))
    return [format.widen(Expr(s.builder, part)) for part in s.unpack(word, format.held_as)]


def write_packed(s: Step, which: int | Operand, parts: list[Expr]) -> None:
    s.write(which, s.pack([part.value for part in parts]))

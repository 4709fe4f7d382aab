"""Conversions that round in a given direction, or that involve a format below float32."""

from __future__ import annotations

from lanewise.frontend.ptx.instructions.conversions import TO_WHOLE, to_integer
from lanewise.frontend.ptx.instructions.floats import finish, flushed
from lanewise.frontend.ptx.instructions.halves import clamped_as_asked
from lanewise.frontend.ptx.packed_floats import (
    NARROW_TYPES,
    TF32_DROPPED,
    packing,
    read_packed,
    write_packed,
)
from lanewise.frontend.ptx.step import Step, handles, having
from lanewise.frontend.ptx.syntax import PLAIN_TYPES, TYPES
from lanewise.ir import ops, rounding
from lanewise.ir.expression import Expr, apply, copysign, select
from lanewise.ir.narrow_floats import shortened
from lanewise.ir.rounding import DIRECTIONS, TO_ODD
from lanewise.ir.types import F32, F64, I8

_LARGEST_TF32 = 2047 * 2.0**117


@handles("cvt", when=having(*DIRECTIONS, *NARROW_TYPES, "tf32"))
def _convert(s: Step) -> None:
    target = s.need(*PLAIN_TYPES, *NARROW_TYPES, "tf32")
    source = s.need(*PLAIN_TYPES, *NARROW_TYPES)
    if target == "tf32":
        _to_tf32(s, source)
    elif target in NARROW_TYPES:
        _to_narrow(s, target, source)
    elif TYPES[target].is_integer:
        (x,) = _sources(s, source, 1, "rn")
        if source not in NARROW_TYPES:
            raise s.unmodelled()
        s.take("ftz")
        s.write(0, to_integer(s, x.value, TYPES[target]), TYPES[target].signed)
    else:
        mode, wanted = s.take("rn", *DIRECTIONS) or "rn", TYPES[target].ir
        (x,) = _sources(s, source, 1, mode if wanted is F64 else TO_ODD)
        if x.type is not wanted:
            x = rounding.to_single(x).rounded(mode) if wanted is F32 else x.convert(ops.FCAST, F64)
        finish(s, x.value)


def _sources(s: Step, source: str, count: int, mode: str) -> list[Expr]:
    """The values to convert, as floats, lowest first. Only a 64-bit integer needs `mode`."""
    if source in NARROW_TYPES:
        if packing(source)[1] != count:
            raise s.unmodelled()
        return read_packed(s, 1, source)
    type = TYPES[source]
    given = [s.read(position, type) for position in range(count, 0, -1)]
    if type.is_integer:
        return [rounding.integer_to_double(Expr(s.builder, x), type.signed, mode) for x in given]
    return [Expr(s.builder, flushed(s, x, "ftz" in s.modifiers)) for x in given]


def _within(x: Expr, largest: float) -> Expr:
    return select(abs(x) > largest, copysign(largest, x), x)


def _to_narrow(s: Step, target: str, source: str) -> None:
    (format, count), mode = packing(target), s.take("rn", *DIRECTIONS) or "rn"
    values, stays_finite = _sources(s, source, count, TO_ODD), s.take("satfinite")
    if format.held_as is I8 and not (stays_finite and mode == "rn"):
        raise s.unmodelled()
    s.take("ftz")
    values = [rounding.to_single(x).rounded(TO_ODD) if x.type is F64 else x for x in values]
    if source == target and (whole := s.take(*TO_WHOLE)):
        values = [apply(TO_WHOLE[whole], x) for x in values]
    if stays_finite:
        values = [_within(x, format.largest) for x in values]
    write_packed(s, 0, [format.narrow(x, mode) for x in clamped_as_asked(s, values)])


def _to_tf32(s: Step, source: str) -> None:
    if source != "f32":
        raise s.unmodelled()
    (x,) = clamped_as_asked(s, _sources(s, source, 1, "rn"))
    x = _within(x, _LARGEST_TF32) if s.take("satfinite") else x
    s.write(0, shortened(x, TF32_DROPPED, s.need("rn", "rna", "rz")).value)

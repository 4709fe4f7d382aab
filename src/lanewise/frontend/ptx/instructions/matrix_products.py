"""`mma.sync` and `wmma.mma`, as shuffles and multiply-adds.

PTX leaves the order of the sum open. Here every element has the same order, and floats other than
float64 are summed in float32.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.frontend.ptx.fragments import (
    ELEMENT_BITS,
    LINES,
    PARTS,
    Fragment,
    Shape,
    Warp,
    chunks,
    take_shape,
)
from lanewise.frontend.ptx.instructions.directed import multiply_add
from lanewise.frontend.ptx.instructions.integers import clamped
from lanewise.frontend.ptx.packed_floats import FORMATS, TF32_DROPPED
from lanewise.frontend.ptx.step import Step, handles, having
from lanewise.ir import ops
from lanewise.ir.expression import Expr, apply, fma, loop
from lanewise.ir.narrow_floats import F16
from lanewise.ir.rounding import DIRECTIONS
from lanewise.ir.types import F32, I16, I32, I64

_Accumulate = Callable[[Expr, Expr, Expr], Expr]
_SUMMED_AS = {
    **dict.fromkeys(("f16", "bf16", "tf32", "e4m3", "e5m2", "f32"), "f32"),
    **dict.fromkeys(("b1", "s4", "u4", "s8", "u8", "s32"), "s32"),
    "f64": "f64",
}


def _elements(s: Step, type: str, registers: list[Expr]) -> list[Expr]:
    """The numbers in the registers, widened. Single bits stay in their words."""
    if type in FORMATS:
        format = FORMATS[type]
        parts = (part for x in registers for part in s.unpack(x.value, format.held_as))
        return [format.widen(Expr(s.builder, part)) for part in parts]
    if type == "tf32":
        return [(x & -(1 << TF32_DROPPED)).as_float() for x in registers]
    if (bits := ELEMENT_BITS[type]) in (4, 8):
        extend = ops.ASHR if type[0] == "s" else ops.LSHR
        shifts = range(32 - bits, -1, -bits)
        return [apply(extend, x << shift, 32 - bits) for x in registers for shift in shifts]
    return registers


def _registers(s: Step, type: str, elements: list[Expr]) -> list[Expr]:
    if type != "f16":
        return elements
    pairs = chunks([F16.narrow(x) for x in elements], 2)
    return [Expr(s.builder, s.pack([x.value for x in pair])) for pair in pairs]


def _accumulator(s: Step, type: str) -> _Accumulate:
    if type == "b1":
        s.need("popc")
        logic = ops.OPCODES[s.need("xor", "and")]
        return lambda a, b, total: total + apply(ops.POPCOUNT, apply(logic, a, b))
    if _SUMMED_AS[type] == "s32":
        return lambda a, b, total: total + a * b
    mode = s.take("rn", *DIRECTIONS) if type == "f64" else None
    return partial(multiply_add, mode=mode) if mode and mode != "rn" else fma


@handles("mma")
@handles("wmma", when=having("mma"))
def _multiply(s: Step) -> None:
    s.take("mma")
    warp, shape = Warp(s), take_shape(s)
    layouts = s.need("row", "col"), s.need("row", "col")
    types = list(iter(lambda: s.take(*ELEMENT_BITS), None))
    if len(types) == 2 and s.opcode == "wmma":
        types[1:1] = "f16", "f16"
    if len(types) != 4 or len({_SUMMED_AS[str(type)] for type in types}) > 1:
        raise s.unmodelled()
    d_type, a_type, b_type, c_type = map(str, types)
    if ELEMENT_BITS[a_type] != ELEMENT_BITS[b_type] or {c_type, d_type} - {
        "f16",
        *_SUMMED_AS.values(),
    }:
        raise s.unmodelled()
    if s.opcode == "mma" and shape == Shape(8, 8, 4) and a_type == b_type == "f16":
        _four_small_products(s, warp, layouts, c_type, d_type)
        return
    if s.opcode == "mma" and layouts != ("row", "col"):
        raise s.unmodelled()

    typed = zip("abcd", (a_type, b_type, c_type, d_type), strict=True)
    a, b, c, d = (Fragment.of(s, matrix, shape, type) for matrix, type in typed)
    given = _elements(s, c_type, [x for tile in c.read(s, 3, "c") for x in tile])
    saturates = c_type == "s32" and s.take("satfinite")
    totals = _sum_products(s, warp, a, b, c, [x.like(0) for x in given] if saturates else given)
    if saturates:
        totals = [_saturated_sum(s, *pair) for pair in zip(given, totals, strict=True)]
    d.write(s, "d", _registers(s, d_type, totals))


def _saturated_sum(s: Step, a: Expr, b: Expr) -> Expr:
    exact = a.convert(ops.SEXT, I64) + b.convert(ops.SEXT, I64)
    return Expr(s.builder, s.convert(clamped(s, exact.value, I32.lowest, I32.highest), I32))


def _lines(s: Step, factor: Fragment, position: int, matrix: str) -> list[Expr]:
    """A lane's elements, with those of each line together."""
    tiles = dict(zip(factor.tiles, factor.read(s, position, matrix), strict=True))
    return _elements(s, factor.type, [x for tile in sorted(tiles) for x in tiles[tile]])


def _sum_products(
    s: Step, warp: Warp, a: Fragment, b: Fragment, c: Fragment, initial: list[Expr]
) -> list[Expr]:
    """Each pass takes one element of every line, from the line's first lane.

    The elements queue up for that place, so the code is short and each shuffle's pattern is fixed.
    """
    accumulate, left, right = _accumulator(s, a.type), _lines(s, a, 1, "a"), _lines(s, b, 2, "b")
    count = len({line for line, _ in a.tiles})
    depth, firsts = len(left) // count, [(warp.part * 2 + n) * PARTS for n in (0, 1)]

    def one_pass(_: Expr, *carried: Expr) -> list[Expr]:
        before, lines = chunks(carried[: len(initial)], 2), chunks(carried[len(initial) :], depth)
        rows = [warp.fetch(line[0], warp.line * PARTS) for line in lines[:count]]
        columns = [[warp.fetch(line[0], lane) for lane in firsts] for line in lines[count:]]
        after = [
            accumulate(rows[row // LINES], y, total)
            for (row, column), pair in zip(c.tiles, before, strict=True)
            for total, y in zip(pair, columns[column // LINES], strict=True)
        ]
        return after + [x for head, *rest in lines for x in (*rest, warp.from_next_lane(head))]

    return loop(PARTS * depth, [*initial, *left, *right], one_pass)[: len(initial)]


def _four_small_products(
    s: Step, warp: Warp, layouts: tuple[str, str], c_type: str, d_type: str
) -> None:
    """The float16 form of `m8n8k4`: each quad of lanes, with the one 16 above, has its own."""

    def operands(position: int, type: str, count: int) -> list[Expr]:
        held = F32 if type == "f32" else I32
        return [Expr(s.builder, s.read(x, held)) for x in s.items(position, count)]

    def place(type: str, n: int) -> tuple[Expr, Expr]:
        upper = (warp.lane & 16) >> 2
        if type == "f16":
            return upper + warp.part, warp.lane.like(n)
        return upper + (warp.lane & 1) + (n & 2), (warp.lane & 2) + (n & 5)

    def fetch(x: Expr, line: Expr, part: Expr) -> Expr:
        return warp.fetch(x, (warp.lane & 12) + (line & 4) * 4 + part)

    def half(word: Expr, number: Expr) -> Expr:
        return F16.widen((word >> number.convert(ops.ZEXT, I64) * 16).convert(ops.TRUNC, I16))

    def factor(position: int, holds_lines: bool, line: Expr, k: Expr) -> Expr:
        word = Expr(s.builder, s.pack([x.value for x in operands(position, "f16", 2)]))
        part, number = (line & 3, k) if holds_lines else (k, line & 3)
        return half(fetch(word, line, part), number)

    places = [place(d_type, n) for n in range(8)]
    given = operands(3, c_type, ELEMENT_BITS[c_type] // 4)
    if c_type == d_type:
        initial = _elements(s, c_type, given)
    elif c_type == "f16":
        words = [Expr(s.builder, s.pack([x.value for x in pair])) for pair in chunks(given, 2)]
        initial = [
            half(fetch(words[n // 4], row, row & 3), column & 3)
            for n, (row, column) in enumerate(places)
        ]
    else:
        raise s.unmodelled()

    def one_pass(number: Expr, *totals: Expr) -> list[Expr]:
        k = number.convert(ops.TRUNC, I32)
        by_rows = layouts[0] == "row"
        by_columns = layouts[1] == "col"
        return [
            fma(factor(1, by_rows, row, k), factor(2, by_columns, column, k), total)
            for (row, column), total in zip(places, totals, strict=True)
        ]

    results = _registers(s, d_type, loop(4, initial, one_pass))
    for item, result in zip(s.items(0, len(results)), results, strict=True):
        s.write(item, result.value)

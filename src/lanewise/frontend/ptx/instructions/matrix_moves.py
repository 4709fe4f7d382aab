"""Loads, stores and transposes of matrices that a warp holds.

PTX does not say which lane holds which element for `wmma`. Here that is as for `mma`.
"""

from __future__ import annotations

from lanewise.frontend.ptx.fragments import ELEMENT_BITS, LINES, PARTS, Fragment, Warp, take_shape
from lanewise.frontend.ptx.step import Step, handles
from lanewise.ir.expression import Expr, select
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import I32, Type, integer

_MATRICES = {"x1": 1, "x2": 2, "x4": 4}


class _Placement:
    """Where a lane's share of a `wmma` fragment is in memory."""

    def __init__(self, s: Step, warp: Warp, matrix: str, position: int) -> None:
        shape, by_rows = take_shape(s), s.need("row", "col") == "row"
        self.fragment = fragment = Fragment.of(s, matrix, shape, s.need(*ELEMENT_BITS))
        self.space, base = s.space(), Expr(s.builder, s.address(position))
        self.by_lines = by_rows != (matrix == "b")
        if fragment.bits < 8 and not self.by_lines:
            raise s.unmodelled()
        line, place = max(fragment.tiles)
        extent = place + PARTS * fragment.run if self.by_lines else line + LINES
        stride = s.read(2, I32) if s.count > 2 else constant(I32, extent)
        stride_in_bits = Expr(s.builder, s.convert(stride, base.type)) * fragment.bits
        self._stride = stride_in_bits >> 3
        own = (warp.line, warp.part * fragment.run)
        major, minor = own if self.by_lines else own[::-1]
        major, minor = (
            Expr(s.builder, s.convert(x.value, base.type))
            for x in (major, minor * fragment.bits >> 3)
        )
        self._first = base + major * self._stride + minor

    @property
    def unit(self) -> Type:
        """What one access moves, or several of it."""
        fragment = self.fragment
        is_whole = self.by_lines or fragment.bits >= 32
        return fragment.register if is_whole else integer(fragment.bits)

    def addresses(self, line: int, place: int) -> list[Value]:
        """One for the lane's whole run in that tile, or else one for each element."""
        places = (
            [(line, place)]
            if self.by_lines
            else [(place + n, line) for n in range(self.fragment.run)]
        )
        return [
            (self._first + self._stride * major + minor * self.fragment.bits // 8).value
            for major, minor in places
        ]


@handles("wmma")
def _move_fragment(s: Step) -> None:
    warp = Warp(s)
    warp.synchronize()
    if s.need("load", "store") == "load":
        _load_fragment(s, warp, s.need("a", "b", "c"))
    else:
        _store_fragment(s, warp, s.need("d"))
        warp.synchronize()


def _load_fragment(s: Step, warp: Warp, matrix: str) -> None:
    memory = _Placement(s, warp, matrix, 1)
    fragment, unit, registers = memory.fragment, memory.unit, []
    count = fragment.registers_per_tile if memory.by_lines else 1
    for tile in fragment.tiles:
        loaded = [
            x for at in memory.addresses(*tile) for x in s.load(memory.space, at, unit, count)
        ]
        registers += loaded if unit is fragment.register else [s.pack(loaded)]
    fragment.write(s, matrix, [Expr(s.builder, x) for x in registers])


def _store_fragment(s: Step, warp: Warp, matrix: str) -> None:
    memory = _Placement(s, warp, matrix, 0)
    fragment = memory.fragment
    for tile, registers in zip(fragment.tiles, fragment.read(s, 1, matrix), strict=True):
        units = [unit for x in registers for unit in s.unpack(x.value, memory.unit)]
        groups = [units] if memory.by_lines else [[unit] for unit in units]
        for address, group in zip(memory.addresses(*tile), groups, strict=True):
            s.store(memory.space, address, *group)


def _transposed(warp: Warp, pair: Expr) -> Expr:
    """Of an 8 by 8 matrix of 16-bit elements."""
    first, second = (
        warp.fetch(pair, (warp.part * 2 + n) * PARTS + (warp.line >> 1)) for n in (0, 1)
    )
    lower, upper = (first & 0xFFFF) | (second << 16), (first >> 16) | (second & -0x10000)
    return select((warp.line & 1).equals(0), lower, upper)


def _chosen(options: list[Expr], number: Expr) -> Expr:
    result = options[0]
    for n, option in enumerate(options[1:], 1):
        result = select(number.equals(n), option, result)
    return result


def _small_matrices(s: Step) -> Warp:
    s.need("m8n8")
    s.type("b16")
    return Warp(s)


@handles("movmatrix")
def _transpose(s: Step) -> None:
    s.need("trans")
    s.write(0, _transposed(_small_matrices(s), Expr(s.builder, s.read(1, I32))).value)


@handles("ldmatrix")
def _load_rows(s: Step) -> None:
    """Each lane reads the row whose address it has, and the warp then deals out the parts."""
    warp, count, transposes = _small_matrices(s), _MATRICES[s.need(*_MATRICES)], s.take("trans")
    space, address = s.space(), s.address(1)
    warp.synchronize()
    row = s.choose(
        (warp.lane < LINES * count).value,
        lambda: s.load(space, address, I32, PARTS),
        lambda: [constant(I32, 0)] * PARTS,
    )
    for n, destination in enumerate(s.items(0, count)):
        parts = [warp.fetch(Expr(s.builder, x), warp.line + LINES * n) for x in row]
        pair = _chosen(parts, warp.part)
        s.write(destination, (_transposed(warp, pair) if transposes else pair).value)


@handles("stmatrix")
def _store_rows(s: Step) -> None:
    warp, count = _small_matrices(s), _MATRICES[s.need(*_MATRICES)]
    pairs = [Expr(s.builder, s.read(item, I32)) for item in s.items(1, count)]
    if s.take("trans"):
        pairs = [_transposed(warp, pair) for pair in pairs]
    row = [
        _chosen([warp.fetch(x, (warp.lane & 7) * PARTS + part) for x in pairs], warp.lane >> 3)
        for part in range(PARTS)
    ]
    with s.builder.when((warp.lane < LINES * count).value):
        s.store(s.space(), s.address(0), *(x.value for x in row))
    warp.synchronize()

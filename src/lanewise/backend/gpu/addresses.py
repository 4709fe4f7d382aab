"""Gives each access the cheapest address that the accesses before it allow.

In order of preference: a constant away from an earlier address, which the instruction adds for
free; one stride away from it; a pointer that the loop advances; or the array's start plus an index.
Each access also learns its alignment, so that neighbours can become one wide access.

Legal: an offset is a polynomial that holds modulo 2^64. Where the array has at most 2^30 places,
the index of an access that happens, and the distance between two, fit in 32 bits with room for a
constant. So both can be worked out modulo 2^32, whatever overflowed in the source. An address is
only ever derived from that of an access that has already happened.
"""

from __future__ import annotations

import math
from collections import ChainMap, Counter
from collections.abc import Iterable
from typing import NamedTuple

from lanewise.analysis.lines import Form, Polynomials, along
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.backend.gpu.code import WIDEST_ACCESS, Embedded, GpuOptions
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Vouched
from lanewise.ir.types import GLOBAL, I32, I64, Type
from lanewise.passes.code_motion import place_pure_ops
from lanewise.passes.dead_code import remove_dead_code

_MAX_PLACES = 2**30
_MAX_DISPLACEMENT = 2**23
"""In bytes: what an NVIDIA instruction can add to its address."""
_MAX_SCALE = 2**16
_MAX_POINTERS = 8
"""That one loop advances. Each takes two registers."""
_NEIGHBOURS_TRIED = 8


class _Place(NamedTuple):
    """`root + scale * position + displacement`, with the position worked out in `width`."""

    root: Value
    scale: int
    width: Type
    position: Form
    displacement: int

    @property
    def family(self) -> object:
        return self.root, self.scale, self.width

    @property
    def line(self) -> object:
        """Equal for places that are a constant apart."""
        return self.family, frozenset(self.position.terms.items())


class _Loop(NamedTuple):
    op: Op
    inside: set[Value]
    before: Builder
    pointers: list[tuple[_Place, Form, Value]]
    """Each with its place and its step."""


_Earlier = ChainMap[object, tuple[tuple[_Place, Value], ...]]
"""For each family, the latest distinct addresses that are sure to have been accessed."""


def choose_addresses(kernel: Kernel, options: GpuOptions) -> None:
    """Takes a tidy kernel. Nothing may simplify it afterwards, which would undo the choices."""
    _Chooser(kernel, options).region(kernel.body, ChainMap(), None)
    remove_dead_code(kernel)
    place_pure_ops(kernel)


class _Chooser:
    def __init__(self, kernel: Kernel, options: GpuOptions) -> None:
        self.polynomials = Polynomials(Ranges(kernel))
        self.alignments = dict(options.alignments)
        self.embedded = {x.position: x for x in options.embedded}
        defined = (
            value
            for op in kernel.body.walk()
            for values in (op.results, *(region.arguments for region in op.regions))
            for value in values
        )
        self.order = {value: number for number, value in enumerate(defined)}

    def region(self, region: Region, earlier: _Earlier, loop: _Loop | None) -> None:
        before, region.ops = region.ops, []
        places: dict[Op, _Place] = {}
        for op in before:
            builder = Builder(region, op.location)
            if op.opcode is ops.LOOP:
                self.loop(builder, op, earlier)
            elif op.opcode is ops.IF:
                for arm in op.regions:
                    self.region(arm, earlier.new_child(), loop)
            elif op.opcode in ops.ACCESSES:
                places[op] = self.place(op.operands[0])
                op.operands[0] = self.address(builder, places[op], earlier, loop)
            region.ops.append(op)
        self.align({op: place for op, place in places.items() if op.opcode is not ops.ATOMIC})

    def loop(self, builder: Builder, op: Op, earlier: _Earlier) -> None:
        body, loop = op.regions[0], _Loop(op, op.defined(), builder, [])
        self.region(body, within := earlier.new_child(), loop)
        end, tail = body.ops.pop(), Builder(body, op.location)
        for place, step, pointer in loop.pointers:
            following = place._replace(position=place.position + step)
            known = within.maps[0].get(place.family, ())
            nearest = step.number is None and self.one_stride_away(tail, following, known, loop)
            end.operands.append(nearest or self.offset(tail, pointer, place, step))
        body.ops.append(end)
        for leaving in body.breaks:
            leaving.operands += body.arguments[len(leaving.operands) :]

    def address(
        self, builder: Builder, place: _Place, earlier: _Earlier, loop: _Loop | None
    ) -> Value:
        known = earlier.get(place.family, ())
        base = next((pointer for other, pointer in known if other.position == place.position), None)
        if base is None:
            base = (
                self.one_stride_away(builder, place, known, loop)
                or self.advancing(builder, place, loop)
                or self.offset(builder, place.root, place, place.position)
            )
            earlier[place.family] = (*known[1 - _NEIGHBOURS_TRIED :], (place, base))
        return builder.value(ops.OFFSET, base, constant(I64, place.displacement))

    # What an address is

    def place(self, pointer: Value) -> _Place:
        pointer, offset = self.polynomials.address(pointer)
        factors = (factor for _, factor in offset.variable_part)
        scale, displacement = math.gcd(_MAX_SCALE, *factors), offset.constant
        index = (offset - displacement) // scale
        width = I32 if _reach(pointer) <= _MAX_PLACES * scale else I64
        if width is I32:
            index = self.modulo_32_bits(index)
            displacement += scale * index.constant
            index -= index.constant
        if abs(displacement) >= _MAX_DISPLACEMENT:
            index = (index + displacement // scale).wrapped(width)
            displacement %= scale
        return _Place(pointer, scale, width, index, displacement)

    def modulo_32_bits(self, index: Form) -> Form:
        total: Form = Polynomial()
        for monomial, factor in index.terms.items():
            term, value = Polynomial([(monomial, 1)]), monomial[0]
            (source,) = value.made_by(ops.SEXT) or value.made_by(ops.ZEXT) or [value]
            if len(monomial) == 1 and source.type is I32:
                term = self.polynomials[source]
            total += term * factor
        return total.wrapped(I32)

    def align(self, places: dict[Op, _Place]) -> None:
        """Says no more than the region's accesses cover, or LLVM would read past an array's end."""
        sizes = {op: op.moved.type.size for op in places}
        ends = {(place.line, place.displacement + sizes[op]) for op, place in places.items()}
        for op, place in places.items():
            steps = (place.scale * factor for factor in place.position.terms.values())
            alignment = math.gcd(self.root_alignment(place.root), place.displacement, *steps)
            while (
                alignment > sizes[op] and (place.line, place.displacement + alignment) not in ends
            ):
                alignment //= 2
            vouched = op.attribute or Vouched()
            op.attribute = vouched._replace(alignment=max(vouched.alignment, alignment))

    def root_alignment(self, root: Value) -> int:
        if choice := root.made_by(ops.SELECT):
            return min(map(self.root_alignment, choice[1:]))
        if embedded := self.embedding(root):
            return embedded.alignment
        if root.op and root.op.opcode is ops.PARAM:
            return self.alignments.get(root.op.attribute.position, 1)
        return WIDEST_ACCESS if root.op and root.op.opcode is ops.ALLOC else 1

    def embedding(self, root: Value) -> Embedded | None:
        is_parameter = root.op is not None and root.op.opcode is ops.PARAM
        return self.embedded.get(root.op.attribute.position) if root.op and is_parameter else None

    # The ways to reach it

    def one_stride_away(
        self,
        builder: Builder,
        place: _Place,
        known: Iterable[tuple[_Place, Value]],
        loop: _Loop | None,
    ) -> Value | None:
        choices: list[tuple[int, int, Value, Form]] = []
        for other, pointer in known:
            stride = (place.position - other.position).wrapped(place.width)
            if len(stride.terms) == 1 and not (loop and loop.inside & stride.variables):
                choices.append((abs(sum(stride.terms.values())), -len(choices), pointer, stride))
        if not choices:
            return None
        *_, pointer, stride = min(choices)
        return self.offset(builder, pointer, place, stride)

    def advancing(self, builder: Builder, place: _Place, loop: _Loop | None) -> Value | None:
        """Only in global memory does an index cost more to turn into an address than to advance."""
        if loop is None or len(loop.pointers) == _MAX_POINTERS or place.root in loop.inside:
            return None
        body, root = loop.op.regions[0], place.root
        if root.type is not GLOBAL or self.embedding(root):
            return None
        # A pointer that has advanced past an access that did not happen may have missed a wrap.
        if place.width is I32 and builder.region is not body:
            return None
        line = along(place.position, body.arguments[0], loop.inside)
        if line is None or not line.step.terms:
            return None
        pointer = Value(GLOBAL)
        body.arguments.append(pointer)
        loop.op.operands.append(self.offset(loop.before, root, place, line.start))
        loop.op.results.append(Value(GLOBAL, loop.op))
        loop.pointers.append((place, line.step, pointer))
        return pointer

    def offset(self, builder: Builder, base: Value, place: _Place, index: Form) -> Value:
        if not index.terms:
            return base
        wide = builder.resize(self.build(builder, index, place.width), I64)
        return builder.value(ops.OFFSET, base, _times(builder, wide, place.scale))

    def build(self, builder: Builder, polynomial: Form, type: Type) -> Value:
        """By Horner's rule, with what is defined first added first, so that it can leave a loop."""
        parts: list[tuple[int, Value]] = []
        terms = dict(polynomial.terms)
        while terms:
            uses = Counter(value for monomial in terms for value in dict.fromkeys(monomial))
            if not uses:
                parts.append((len(self.order), constant(type, terms.pop(()))))
                break
            common = min(uses, key=lambda value: (-uses[value], self.order[value]))
            group = {m: terms.pop(m) for m in list(terms) if common in m}
            rest = Polynomial(group.items()).divided(Polynomial.variable(common))[0]
            factor = builder.resize(common, type)
            if rest.number is None:
                product = builder.value(ops.MUL, factor, self.build(builder, rest, type))
            else:
                product = _times(builder, factor, rest.number)
            parts.append((max(self.order[value] for m in group for value in m), product))
        total, *others = (part for _, part in sorted(parts, key=lambda part: part[0]))
        for part in others:
            total = builder.value(ops.ADD, total, part)
        return total


def _reach(root: Value) -> float:
    """How far from this pointer, in bytes, an access may be."""
    if choice := root.made_by(ops.SELECT):
        return max(map(_reach, choice[1:]))
    if root.op and root.op.opcode is ops.PARAM and root.op.attribute.highest is not None:
        return int(root.op.attribute.highest)
    return _MAX_PLACES if root.op and root.op.opcode is ops.ALLOC else math.inf


def _times(builder: Builder, value: Value, factor: int) -> Value:
    return value if factor == 1 else builder.value(ops.MUL, value, constant(value.type, factor))

"""Lowers a tile kernel to an ordinary one, whose block is one warp.

Each op that reads whole tiles becomes a nest of loops, with the lanes along the last axis. The
tiles between those are either fused into them or kept in scratch memory: see `plan`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from lanewise.analysis.aliasing import Aliasing
from lanewise.errors import Location
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant, is_undefined
from lanewise.ir.signature import Argument, ArrayArgument
from lanewise.ir.types import I32, I64
from lanewise.passes.launch_facts import leaves
from lanewise.passes.tiles.lowering import dot, folds, reports
from lanewise.passes.tiles.lowering.elements import held_as, unsupported
from lanewise.passes.tiles.lowering.memory import Memory
from lanewise.passes.tiles.lowering.places import (
    LANE_BITS,
    LANES,
    Buffer,
    Place,
    Warp,
    bits_of,
    width,
)
from lanewise.passes.tiles.lowering.plan import FUSIBLE, make_plan
from lanewise.passes.tiles.lowering.values import Values
from lanewise.passes.tiles.lowering.views import leading_axis

__all__ = ["LANES", "lower"]

Homes = Sequence[Buffer | None]
"""Where each of a region's results goes. A scalar needs no buffer."""

_RELEASING = (3, 4)
"""Triton's numbers for the `sem` of an atomic that is "release" or "acq_rel"."""


class _Lowered(Kernel):
    def remark(self, location: Location, kind: str, message: str, fixed: bool = True) -> None:
        """Its loops and indices are ours, so what becomes of them is no news to the author."""


def lower(tiled: Kernel, arguments: Sequence[Argument], register_bytes: int) -> Kernel:
    """The result takes its parameters as any kernel does that is launched with `arguments`."""
    lowering = _Lowering(tiled, register_bytes)
    lowering.parameters(arguments)
    lowering.region(tiled.body, ())
    lowering.builder.effect(ops.YIELD)
    body = lowering.builder.region
    return _Lowered(tiled.name, body, (LANES, 1, 1), LANES, tiled.max_grid, tiled.remarks)


class _Lowering:
    def __init__(self, tiled: Kernel, register_bytes: int) -> None:
        self.tiled, self.register_bytes = tiled, register_bytes
        self.builder = Builder(location=tiled.body.ops[0].location)
        self.warp = Warp(self.builder)
        self.memory = Memory(self.warp, Aliasing(tiled))
        self.values = Values(self.warp, self.memory, self.combine)
        self.plan = make_plan(tiled)
        self.homes: dict[Value, Buffer] = {}
        """For a tile that its region yields, the buffer that it would be copied to."""

    def parameters(self, arguments: Sequence[Argument]) -> None:
        used = {
            op.attribute.position: op for op in self.tiled.body.walk() if op.opcode is ops.PARAM
        }
        for number, (position, argument) in enumerate(leaves(arguments)):
            op = used.get(number)
            first = ops.Parameter(position, op.attribute.name if op else "unused")
            if isinstance(argument, ArrayArgument):
                value = self.memory.declare(number, first, argument)
            else:
                type = held_as(op.result.type) if op else I64
                value = self.builder.value(ops.PARAM, type=type, attribute=first)
            if op:
                self.values.scalars[op.result] = value

    def buffer(self, tile: Value) -> Buffer:
        return self.homes.get(tile) or self.warp.allocate(held_as(tile.type), width(tile.type))

    def region(self, region: Region, homes: Homes) -> list[Value]:
        """Puts the tiles that it yields in their homes, and gives the scalars."""
        if not region.breaks:
            for value, home in zip(region.yielded, homes, strict=True):
                if home and value.op in region.ops:
                    self.homes[value] = home
        for op in region.ops[:-1]:
            self.builder.location = op.location
            self.op(op, region, homes)
        return self.give(region.yielded, homes)

    def combine(self, combiner: tiles.Combiner, operands: Sequence[Value]) -> Sequence[Value]:
        region, location = combiner.region, self.builder.location
        self.values.scalars.update(zip(region.arguments, operands, strict=True))
        results = self.region(region, [None] * len(region.yielded))
        self.builder.location = location
        return results

    def give(self, values: Sequence[Value], homes: Homes) -> list[Value]:
        pairs = list(zip(values, homes, strict=True))
        copies: dict[int, list[tuple[Value, Buffer]]] = defaultdict(list)
        for value, home in pairs:
            if home and not is_undefined(value) and self.values.buffers.get(value) is not home:
                copies[width(value.type)].append((value, home))
        for alike in copies.values():
            self.fill(alike)
        return [self.values.element(value) for value, home in pairs if not home]

    def fill(self, pairs: list[tuple[Value, Buffer]]) -> None:
        def visit(place: Place) -> None:
            for tile, buffer in pairs:
                self.warp.write(buffer, place, self.values.element(tile, place))

        self.warp.sweep(pairs[0][0].type, visit, pairs[0][1].leading)

    def bind(self, values: Sequence[Value], homes: Homes, scalars: Sequence[Value]) -> None:
        remaining = iter(scalars)
        for value, home in zip(values, homes, strict=True):
            if home:
                self.values.buffers[value] = home
            else:
                self.values.scalars[value] = next(remaining)

    def op(self, op: Op, region: Region, homes: Homes) -> None:
        warp, values = self.warp, self.values
        match op.opcode:
            case ops.PARAM | tiles.ASSUME | tiles.BARRIER:
                pass
            case ops.IF:
                self.branch(op)
            case ops.LOOP:
                self.loop(op)
            case ops.BREAK_IF:
                self.break_if(op, homes)
            case tiles.STORE | tiles.ORDERED_STORE:
                self.store(op)
            case tiles.PRINT | tiles.ASSERT:
                reports.report(warp, op, values.operands)
            case tiles.ATOMIC:
                self.atomic(op)
            case tiles.DOT:
                values.buffers[op.result] = result = self.buffer(op.result)
                dot.multiply(warp, op, values.element, result, self.register_bytes)
            case tiles.FOLD | tiles.SCAN:
                self.fold(op, region)
            case tiles.HISTOGRAM:
                self.histogram(op)
            case tiles.READ_BLOCK | tiles.WRITE_BLOCK:
                raise unsupported(f"Triton's op `{op.attribute.name}`", warp.lane)
            case _:
                self.elementwise(op)

    def elementwise(self, op: Op) -> None:
        if op.opcode is tiles.VOLATILE_LOAD:
            self.builder.effect(ops.FENCE, attribute="block")
        if not op.result.type.shape:
            self.values.scalars[op.result] = self.values.compute(op, ())
        elif op.result in self.plan.filled_by_reader:
            self.values.unfilled[op.result] = self.buffer(op.result)
        elif op.result in self.plan.kept or op.opcode not in FUSIBLE:
            buffer = self.buffer(op.result)
            if op.result not in self.homes:
                buffer = buffer._replace(leading=leading_axis(op))
            self.fill([(op.result, buffer)])
            self.values.buffers[op.result] = buffer

    def homes_of(self, results: Sequence[Value]) -> Homes:
        return [self.buffer(value) if value.type.shape else None for value in results]

    def branch(self, op: Op) -> None:
        condition, homes = self.values.element(op.operands[0]), self.homes_of(op.results)
        arms, known = (Region(), Region()), self.warp.known
        for old, new in zip(op.regions, arms, strict=True):
            self.warp.known = known.copy()
            with self.builder.inside(new):
                self.builder.effect(ops.YIELD, *self.region(old, homes))
        self.builder.location, self.warp.known = op.location, known
        self.bind(op.results, homes, self.builder.branch(condition, *arms))

    def loop(self, op: Op) -> None:
        """A carried tile has two buffers, which take turns, so no pass overwrites what it reads."""
        builder, old = self.builder, op.regions[0]
        sizes = [max(width(x.type), LANE_BITS) if x.type.shape else 0 for x in op.results]
        pairs = [
            self.warp.allocate(held_as(x.type), bits + 1) if bits else None
            for x, bits in zip(op.results, sizes, strict=True)
        ]

        def half(side: Value) -> Homes:
            starts = (bits_of(0, bits) + bits_of(side, 1) for bits in sizes)
            return [
                pair and Buffer(self.warp.at(pair, start), pair.element)
                for pair, start in zip(pairs, starts, strict=True)
            ]

        first = [constant(I64, 0)] if any(pairs) else []
        initial = self.give(op.operands[1:], half(constant(I64, 0))) + first
        known, self.warp.known = self.warp.known, {}
        with builder.inside(loop_region(initial)) as body:
            index, *carried = body.arguments
            side = carried[-1] if first else index
            other = (self.warp.expr(side) ^ 1).value
            self.values.scalars[old.arguments[0]] = index
            self.bind(old.arguments[1:], half(side), carried)
            given = self.region(old, half(other))
            builder.effect(ops.YIELD, *given)
            for leaving in (*body.breaks, body.ops[-1]) if first else ():
                leaving.operands.append(other)
        builder.location, self.warp.known = op.location, known
        results = builder.loop(self.values.element(op.operands[0]), initial, body)
        self.bind(op.results, half(results[-1]) if first else pairs, results)

    def break_if(self, op: Op, homes: Homes) -> None:
        condition, known = self.values.element(op.operands[0]), self.warp.known.copy()
        pairs = list(zip(op.operands[1:], homes, strict=True))
        if kept := [pair for pair in pairs if pair[1]]:
            with self.builder.when(condition):
                self.give(*zip(*kept, strict=True))
        self.warp.known = known
        scalars = [self.values.element(value) for value, home in pairs if not home]
        self.builder.effect(ops.BREAK_IF, condition, *scalars)

    def store(self, op: Op) -> None:
        def visit(place: Place) -> None:
            self.memory.store(op, place, *self.values.operands(op, place))

        self.warp.synchronize()
        if op.opcode is tiles.ORDERED_STORE:
            self.builder.effect(ops.FENCE, attribute="device")
        self.warp.sweep(op.operands[0].type, visit, leading_axis(op))

    def atomic(self, op: Op) -> None:
        warp, (home,), scalars = self.warp, self.homes_of(op.results), []

        def visit(place: Place) -> None:
            old = self.memory.update(op, place, *self.values.operands(op, place))
            if home and place:
                warp.write(home, place, old)
                return
            scalars.append(warp.shuffle(old, "index", 0))
            if home:
                warp.write(home, place, scalars[0])

        warp.synchronize()
        if op.attribute.integer("sem") in _RELEASING:
            self.builder.effect(ops.FENCE, attribute="device")
        warp.sweep(op.result.type, visit)
        self.bind(op.results, [home], scalars)

    def fold(self, op: Op, region: Region) -> None:
        """The ops that stand for the several results of one reduction share its loops."""
        spelling = op.attribute
        siblings = [
            x
            for x in region.ops
            if x.opcode is op.opcode and x.operands == op.operands
            if x.attribute._replace(result=spelling.result) == spelling
        ]
        if op is not siblings[0]:
            return
        results = [Value(type) for type in spelling.results or [op.result.type]]
        homes = self.homes_of(results if spelling.results else op.results)
        buffers = [home for home in homes if home]
        fold = folds.Fold(
            self.warp,
            op,
            lambda place: self.values.operands(op, place),
            lambda operands: self.combine(spelling.combiner, operands),
        )
        scalars = (folds.scan if op.opcode is tiles.SCAN else folds.reduce)(fold, buffers)
        for sibling in siblings:
            n = sibling.attribute.result
            self.bind(sibling.results, [homes[n]], scalars[n : n + 1] if scalars else ())

    def histogram(self, op: Op) -> None:
        warp, bins, one = self.warp, self.buffer(op.result), constant(I32, 1)

        def tally(place: Place) -> None:
            value, *mask = map(warp.expr, self.values.operands(op, place))
            number = value if value.type is I64 else value.convert(ops.ZEXT, I64)
            counts = warp.first_copy(place) & (number > -1) & (number < tiles.count(op.result.type))
            with self.builder.when((counts & mask[0] if mask else counts).value):
                at = warp.at(bins, bits_of(number.value, width(op.result.type)))
                self.builder.value(ops.ATOMIC, at, one, attribute="add")

        warp.sweep(op.result.type, lambda place: warp.write(bins, place, constant(I32, 0)))
        warp.sweep(op.operands[0].type, tally)
        self.values.buffers[op.result] = bins

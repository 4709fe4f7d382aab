"""How one warp's values are held, and the views of them that ops need.

A value whose spread is known is one scalar for each group of lanes. Any other is a vector, or for a
truth value an integer with a bit for each lane.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lanewise.analysis.lines import Polynomials
from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.cpu.frame import Frame
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Operand, Unrolling, i64, literal, literals
from lanewise.ir import ops
from lanewise.ir.nodes import Value
from lanewise.ir.types import BOOL, I32

Parts = list[Operand]
Picker = Callable[[Operand], Operand]
"""Gives a value in a lane that is chosen at run time."""

# The low bits of these ops' results depend only on the low bits of their operands.
_MODULAR = (ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.SELECT)
_ADDRESSING = (ops.ADD, ops.SUB, ops.MUL, ops.OFFSET, ops.SEXT, ops.ZEXT, ops.BITCAST)
_MAX_RECOMPUTED_DEPTH = 6


class Lanes:
    def __init__(self, frame: Frame, spreads: Uniformity, fetch: Callable[[Value], Parts]) -> None:
        self.frame, self.f = frame, frame.f
        self.spreads = spreads
        self.polynomials = Polynomials(spreads.ranges)
        self.width = frame.kernel.warp_size
        self.everyone = literal(f"i{self.width}", -1)
        self.active = self.everyone
        """Never empty: code that no lane reaches is skipped."""
        self.held: dict[Value, Parts] = {}
        self._fetch = fetch

    def parts(self, value: Value) -> Parts:
        if value.number is not None:
            return [literal(element_of(value.type), value.number)]
        if value not in self.held:
            self.held[value] = self._fetch(value)
        return self.held[value]

    def bind(self, value: Value, result: Operand) -> None:
        """Takes a vector, or a scalar that all lanes share."""
        if self.spreads[value].varying:
            result = result if result.width else self.f.splat(result, self.width)
            result = self.to_bits(result) if value.type is BOOL else result
        self.held[value] = [result]

    def fits_32_bits(self, value: Value) -> bool:
        return self.spreads.ranges[value].fits(I32)

    # Views

    def scalar(self, value: Value, lane: int = 0) -> Operand:
        spread = self.spreads[value]
        first = self.parts(value)[lane // spread.group]
        return self.f.binary("add", first, offset) if (offset := spread.offsets[lane]) else first

    def vector(self, value: Value, element: str = "") -> Operand:
        """A narrower `element` cuts an integer down."""
        f, spread, element = self.f, self.spreads[value], element or element_of(value.type)
        if value.number is not None:
            number = I32.wrap(value.number) if element == "i32" else value.number
            return literal(element, number, self.width)
        if value.type is BOOL:
            return self.to_vector(self.bits(value))
        parts = [f.cast("trunc", part, element) for part in self.parts(value)]
        if spread.varying:
            return parts[0]
        firsts = f.permute(f.pack(parts), [lane // spread.group for lane in range(self.width)])
        return firsts if spread.flat else f.binary("add", firsts, literals(element, spread.offsets))

    def low_halves(self, value: Value, depth: int = _MAX_RECOMPUTED_DEPTH) -> Operand:
        """An i64's low 32 bits, computed in half the registers where its definition allows."""
        op = value.op
        if value.type is BOOL:
            return self.vector(value)
        if op and depth and self._can_recompute(value):
            if op.opcode in _MODULAR:
                operands = [self.low_halves(operand, depth - 1) for operand in op.operands]
                return arithmetic.emit(self.f, op.opcode, operands)
            if op.opcode in (ops.SEXT, ops.ZEXT):
                return self.f.cast(op.opcode.name, self.vector(op.operands[0]), "i32")
        return self.vector(value, "i32")

    def _can_recompute(self, value: Value) -> bool:
        operands = value.op.operands if value.op else []
        at_hand = all(x.number is not None or x in self.held for x in operands)
        return self.spreads[value].varying and at_hand

    def bits(self, value: Value) -> Operand:
        f, group, none = self.f, self.spreads[value].group, self.everyone.like(0)
        if group == 1:
            return self.parts(value)[0]
        masks = [
            f.select(part, none.like((1 << group) - 1 << number * group), none)
            for number, part in enumerate(self.parts(value))
        ]
        return f.any_of(masks)

    def picker(self, value: Value, depth: int = _MAX_RECOMPUTED_DEPTH) -> Picker:
        """Address arithmetic is redone on scalars, which leaves its wide vectors unused."""
        f, spread, op, element = self.f, self.spreads[value], value.op, element_of(value.type)
        if spread.uniform:
            shared = self.scalar(value)
            return lambda lane: shared
        if value.type is BOOL:
            bits = self.bits(value)
            return lambda lane: f.resize(f.binary("lshr", bits, f.resize(lane, bits.element)), "i1")
        if op and self._is_addressing(value, depth) and self._spills(value, depth) <= 1:
            pickers = [self.picker(operand, depth - 1) for operand in op.operands]
            return lambda lane: arithmetic.emit(f, op.opcode, [p(lane) for p in pickers], element)
        if spread.varying:
            return self.spill(self.vector(value))
        firsts = self.parts(value)

        def pick(lane: Operand) -> Operand:
            first = firsts[0]
            for number, later in enumerate(firsts[1:], 1):
                first = f.select(f.compare("uge", lane, number * spread.group), later, first)
            if spread.flat:
                return first
            stride = spread.offsets[1]
            if all(x == n % spread.group * stride for n, x in enumerate(spread.offsets)):
                place = f.resize(f.binary("and", lane, spread.group - 1), element)
                return f.binary("add", first, f.binary("mul", place, stride))
            table = f.module.table(element, spread.offsets)
            return f.binary("add", first, f.load(element, f.index(table, element, lane)))

        return pick

    def _is_addressing(self, value: Value, depth: int) -> bool:
        is_cheap = value.op is not None and value.op.opcode in _ADDRESSING
        return is_cheap and depth > 0 and self._can_recompute(value)

    def _spills(self, value: Value, depth: int) -> int:
        """How many vectors a picker would read if it did all the arithmetic again."""
        if value.op and self._is_addressing(value, depth):
            return sum(self._spills(operand, depth - 1) for operand in value.op.operands)
        return self.spreads[value].varying

    def spill(self, vector: Operand) -> Picker:
        """The loads are volatile, as LLVM would else take the register apart, which is slower."""
        f, element, buffer = self.f, vector.element, self.f.variable(vector)
        return lambda lane: f.value(
            element, f"load volatile {element}, {f.index(buffer, element, lane)}"
        )

    # Masks

    def to_vector(self, bits: Operand) -> Operand:
        return self.f.cast("bitcast", bits, "i1", self.width)

    def to_bits(self, vector: Operand) -> Operand:
        return self.f.cast("bitcast", vector, self.everyone.element, 0)

    def blend(self, chosen: Operand, bits: Operand, others: Operand) -> Operand:
        """Spelled with `or`, this would become a choice between vectors of truths."""
        f = self.f
        return f.binary("xor", f.binary("and", chosen, f.binary("xor", bits, others)), others)

    def among_active(self, bits: Operand) -> Operand:
        return bits if self.active is self.everyone else self.f.binary("and", self.active, bits)

    def any(self, bits: Operand) -> Operand:
        return self.f.compare("ne", bits, 0)

    def first(self, bits: Operand) -> Operand:
        return self.f.resize(self.f.intrinsic("cttz", bits, literal("i1", 1)), "i64")

    @contextmanager
    def only(self, bits: Operand) -> Iterator[None]:
        before, self.active = self.active, bits
        yield
        self.active = before

    @contextmanager
    def each_lane(self, briefly: bool = False) -> Iterator[Operand]:
        """Runs scalar code for each active lane, lowest first. `briefly` keeps it in one copy."""
        f = self.f
        if self.active is self.everyone and not briefly:
            with f.counting(i64(0), i64(self.width), Unrolling.EIGHTFOLD) as (lane, _):
                yield lane
            return
        remaining = f.variable(self.active)
        with f.loop() as end:
            bits = f.load(self.active.element, remaining)
            yield self.first(bits)
            others = f.update(remaining, "and", f.binary("sub", bits, 1))
            f.jump_if(f.compare("eq", others, 0), end)

    def gather(self, element: str, one_lane: Picker) -> Operand:
        """A vector of what scalar code gives in each active lane."""
        if self.width == 1:
            return one_lane(i64(0))
        buffer = self.f.stack(element, width=self.width)
        with self.each_lane() as lane:
            self.f.store(self.f.index(buffer, element, lane), one_lane(lane))
        return self.f.freeze(self.f.load(element, buffer, self.width))

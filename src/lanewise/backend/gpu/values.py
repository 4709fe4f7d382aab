"""The LLVM operand of each value, and the pure ops on numbers.

A GPU takes two registers and at least two instructions for 64 bits, so an `i64` whose range fits in
32 is computed and kept in 32.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from lanewise.analysis.intervals import Interval
from lanewise.analysis.linear import Linear
from lanewise.analysis.ranges import Ranges
from lanewise.backend.gpu.vendor import Vendor
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.writer import Function, Operand, bits_of, literal
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.types import BOOL, GENERIC, GLOBAL, I32, I64, Type, integer
from lanewise.passes.editing import regions

_WRAPPING = (ops.ADD, ops.SUB, ops.MUL)
_BITWISE = (ops.AND, ops.OR, ops.XOR, ops.COPY)
_SHIFTS = (ops.SHL, ops.LSHR, ops.ASHR)
_UNSIGNED_TWINS = {ops.FLOORDIV: ops.UDIV, ops.FLOORMOD: ops.UREM}
_SIGNED = (ops.EQ, ops.LT, ops.MIN, ops.MAX, ops.SITOF, *_UNSIGNED_TWINS)


def pointer_type(space: int) -> str:
    return f"ptr addrspace({space})" if space else "ptr"


def _strides(kernel: Kernel) -> Iterator[Value]:
    """The multiples of a 32-bit index that several addresses share, or several passes."""
    for region in regions(kernel.body):
        own = {op.result for op in region.ops if op.opcode is ops.MUL}
        for by in (
            op.operands[1]
            for op in region.ops
            if op.opcode is ops.OFFSET and op.result.type is GLOBAL
        ):
            wide, scale = by.made_by(ops.MUL) or (by, by)
            is_short = [x.type for x in wide.made_by(ops.SEXT)] == [I32]
            if is_short and 0 < (scale.number or 0) <= I32.highest and by not in own:
                yield by
            own.discard(by)


class Values:
    def __init__(self, f: Function, vendor: Vendor, ranges: Ranges) -> None:
        self.f, self.vendor, self.ranges = f, vendor, ranges
        self.fastmath = vendor.options.fastmath
        self.spaces = dict(vendor.address_spaces)
        if vendor.options.embedded:
            # One type of pointer must then serve several spaces. LLVM finds the space of each.
            self.spaces[GLOBAL] = self.spaces[GENERIC]
        self._strides = set(_strides(vendor.kernel))
        self._operands: dict[Value, Operand] = {}

    def element(self, type: Type) -> str:
        is_pointer = type.kind == "pointer"
        return pointer_type(self.spaces[type]) if is_pointer else arithmetic.element_of(type)

    def is_small(self, value: Value) -> bool:
        return value.type.kind == "int" and self.ranges[value].fits(I32)

    def held_as(self, value: Value) -> str:
        return "i32" if value.type is I64 and self.is_small(value) else self.element(value.type)

    def bind(self, value: Value, operand: Operand) -> None:
        """An `i64` that is given in 32 bits must fit them."""
        self._operands[value] = operand

    def get(self, value: Value, element: str | None = None) -> Operand:
        """An integer may be asked for at another width, and is then cut off or sign-extended."""
        element = element or self.element(value.type)
        if value.number is None:
            held = self._operands[value]
            return held if held.element == element else self.f.resize(held, element, signed=True)
        if value.type.kind == "pointer":
            return Operand(element, f"inttoptr (i64 {value.number} to {element})")
        is_integer = value.type.kind == "int"
        return literal(
            element, integer(bits_of(element)).wrap(value.number) if is_integer else value.number
        )

    def offset(self, offset: Value) -> Operand:
        """As a multiple of a 32-bit index where it can be: an address is then one instruction."""
        if offset in self._strides:
            return self.get(offset)
        terms, constant = self.ranges.sums[offset]
        scale = math.gcd(constant, *terms.values())
        if not terms or not 1 < scale <= I32.highest:
            return self.get(offset)
        form = Linear({term: factor // scale for term, factor in terms.items()}, constant // scale)
        if not self.ranges.of_sum(form).fits(I32):
            return self.get(offset)
        index = literal("i32", I32.wrap(form.constant))
        for term, factor in form.terms.items():
            product = self.f.binary("mul", self.get(term, "i32"), I32.wrap(factor))
            index = self.f.binary("add", index, product)
        return self.f.binary("mul nsw", self.f.resize(index, "i64", signed=True), scale)

    def compute(self, op: Op) -> Operand:
        f, opcode, (a, b) = self.f, op.opcode, (op.operands[0], op.operands[-1])
        held = self.held_as(op.result)
        if opcode is ops.SELECT:
            return f.select(self.get(a), *(self.get(x, held) for x in op.operands[1:]))
        if op.result in self._strides:
            (index,) = a.made_by(ops.SEXT)
            return self.vendor.wide_product(f, self.get(index), b.number)
        if opcode is ops.ADD and held == "i32" and (fused := self._multiply_add(op)):
            return fused
        if opcode in _WRAPPING:
            flag = " nsw" if self._cannot_overflow(op, integer(bits_of(held))) else ""
            return f.binary(opcode.name + flag, self.get(a, held), self.get(b, held))
        if opcode in _BITWISE:
            return arithmetic.emit(f, opcode, [self.get(x, held) for x in op.operands])
        if opcode in (ops.SEXT, ops.TRUNC):
            return self.get(a, held)
        if opcode in _SHIFTS:
            element = held if self.is_small(a) and opcode is ops.ASHR else self.element(a.type)
            if self._within(b, 0, bits_of(element) - 1):
                return f.binary(opcode.name, self.get(a, element), self.get(b, element))
        if opcode in _SIGNED and a.type is not BOOL:
            return self._signed(op)
        return self._on_floats(op) or arithmetic.emit(
            f, opcode, [self.get(x) for x in op.operands], self.element(op.result.type)
        )

    def _multiply_add(self, op: Op) -> Operand | None:
        """LLVM would make a shift and an addition of a product with a power of two."""
        for product, addend in op.operands, op.operands[::-1]:
            factors = product.made_by(ops.MUL)
            if factors and (factors[1].number or 0).bit_count() == 1 and addend.number is None:
                operands = (self.get(x, "i32") for x in (*factors, addend))
                return self.vendor.multiply_add(self.f, [*operands], within=self.ranges[op.result])
        return None

    def _within(self, value: Value, low: int, high: int) -> bool:
        return low <= self.ranges[value].low and self.ranges[value].high <= high

    def _cannot_overflow(self, op: Op, width: Type) -> bool:
        a, b = (self.ranges[operand] for operand in op.operands)
        if not (a.fits(width) and b.fits(width)):
            return False
        if width is not op.result.type:
            return True
        if op.opcode is ops.MUL:
            return a.times(b).fits(width)
        return a.plus(b if op.opcode is ops.ADD else Interval(-b.high, -b.low)).fits(width)

    def _signed(self, op: Op) -> Operand:
        opcode, type = op.opcode, op.operands[0].type
        narrow = type is I64 and all(map(self.is_small, op.operands))
        if opcode in _UNSIGNED_TWINS:
            # The quotient of the lowest 32-bit number and -1 needs 33 bits.
            narrow &= self.ranges[op.operands[0]].low > I32.lowest
            if all(self.ranges[operand].low >= 0 for operand in op.operands):
                opcode = _UNSIGNED_TWINS[opcode]
        operands = [self.get(x, "i32" if narrow else None) for x in op.operands]
        return arithmetic.emit(self.f, opcode, operands, self.element(op.result.type))

    def _on_floats(self, op: Op) -> Operand | None:
        # The hardware's minimum and maximum differ from ours only in which of two zeros they give.
        zeros_are_moot = self.fastmath or any(operand.number for operand in op.operands)
        if op.opcode in (ops.FMIN, ops.FMAX) and zeros_are_moot:
            name = "minimumnum" if op.opcode is ops.FMIN else "maximumnum"
            return self.f.intrinsic(name, *map(self.get, op.operands))
        if op.opcode is ops.FDIV and self.fastmath:
            return self.f.binary("fdiv arcp afn", *map(self.get, op.operands))
        return None

"""Builds the IR's warp operations from ballots and from shuffles of 32 bits.

The hardware's shuffle gives anything when its source lane takes no part, and the IR's gives zero.
So unless the whole warp is known to be there, each operation first finds out who is.
"""

from __future__ import annotations

from typing import Any

from lanewise.analysis.lockstep import mask_source
from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.gpu.vendor import Vendor
from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import ANY_BLOCK, TRUE, Op, Region, Value, constant
from lanewise.ir.types import I32, I64, integer


def expand_warp_ops(vendor: Vendor, uniformity: Uniformity, meets_across_arms: bool) -> None:
    """Operations that may meet each other across arms are all expanded in the same way."""
    kernel = vendor.kernel
    is_full = kernel.block != ANY_BLOCK and kernel.threads % kernel.warp_size == 0
    whole = is_full and not meets_across_arms
    _Expander(vendor, uniformity, meets_across_arms).region(kernel.body, whole)


class _Expander:
    def __init__(self, vendor: Vendor, uniformity: Uniformity, meets_across_arms: bool) -> None:
        self.vendor, self.uniformity, self.meets_across_arms = vendor, uniformity, meets_across_arms
        self.size = vendor.kernel.warp_size
        self.builder = Builder()

    def region(self, region: Region, whole: bool) -> None:
        """`whole` says that every lane of a warp runs the region together."""
        before, region.ops = region.ops, []
        fresh: set[Op] = set()
        counted: dict[Value, Value] = {}
        for op in before:
            for inner in op.regions:
                self.region(inner, whole and not self.uniformity.splits_warp(op))
            if op.opcode is ops.ACTIVEMASK:
                fresh.add(op)
            if op.opcode is ops.BREAK_IF or self.meets_across_arms:
                fresh.intersection_update([op])
                counted.clear()
            is_ready = op.opcode is not ops.SHUFFLE and self.vendor.has(op)
            if op.opcode not in (ops.SHUFFLE, ops.REDUCE, ops.MATCH) or is_ready:
                region.ops.append(op)
                continue
            self.builder, mask = Builder(region, op.location), op.operands[0]
            source = mask_source(op, self.size)
            present: Value | None = mask
            is_loose = op.opcode is ops.SHUFFLE and self.vendor.options.loose_shuffles
            is_everyone = self.names_all(mask) or (source and source.opcode is ops.ACTIVEMASK)
            if is_loose or (whole and is_everyone):
                present = None
            elif not whole and source not in fresh:
                present = counted[mask] = counted.get(mask) or self.op(ops.BALLOT, mask, TRUE)
            self.builder.define(op.results, [self.expanded(op, present)])

    def names_all(self, mask: Value) -> bool:
        return mask.number is not None and ~mask.number % (1 << self.size) == 0

    def expanded(self, op: Op, present: Value | None) -> Value:
        """`present` is the mask of the lanes that take part, or None for the whole warp."""
        mask, offered = op.operands[:2]
        if op.opcode is ops.MATCH:
            return self.match(mask, offered, present or constant(I64, -1))
        if op.opcode is ops.REDUCE:
            return self.reduce(mask, offered, ops.REDUCTIONS[op.attribute], present)
        received = self.shuffle(op.attribute, *op.operands)
        if present is None:
            return received
        source = self.resized(self.source_lane(op.attribute, op.operands[2]), self.size)
        bit = self.op(ops.AND, self.op(ops.LSHR, self.resized(present, self.size), source), 1)
        return self.op(ops.SELECT, self.op(ops.EQ, bit, 0), constant(offered.type, 0), received)

    def op(self, opcode: ops.Opcode, *operands: Any, **details: Any) -> Value:
        """A number has the type of the first operand."""
        values = (x if isinstance(x, Value) else constant(operands[0].type, x) for x in operands)
        return self.builder.value(opcode, *values, **details)

    def resized(self, value: Value, bits: int) -> Value:
        """The bits of any value as an integer, cut off or extended with zeros."""
        if value.type.kind != "int":
            value = self.op(ops.BITCAST, value, type=integer(value.type.bits))
        if value.type.bits == bits:
            return value
        return self.op(ops.TRUNC if bits < value.type.bits else ops.ZEXT, value, type=integer(bits))

    def source_lane(self, mode: str, operand: Value) -> Value:
        lane, operand = self.op(ops.LANE_ID), self.op(ops.AND, operand, self.size - 1)
        if mode in ("index", "xor"):
            return operand if mode == "index" else self.op(ops.XOR, lane, operand)
        moved = self.op(ops.SUB if mode == "up" else ops.ADD, lane, operand)
        return self.op(ops.SELECT, self.op(ops.ULT, moved, self.size), moved, lane)

    def shuffle(self, mode: str, mask: Value, offered: Value, operand: Value) -> Value:
        type, bits = offered.type, offered.type.bits
        if not self.vendor.has(Op(ops.SHUFFLE, [mask, offered, operand], [type], mode)):
            mode, operand = "index", self.source_lane(mode, operand)

        def word(value: Value) -> Value:
            received = self.op(ops.SHUFFLE, mask, self.resized(value, 32), operand, attribute=mode)
            return self.resized(received, bits)

        result = word(offered)
        if bits == 64:
            high = word(self.op(ops.LSHR, self.resized(offered, 64), 32))
            result = self.op(ops.OR, result, self.op(ops.SHL, high, 32))
        return result if type.kind == "int" else self.op(ops.BITCAST, result, type=type)

    def reduce(self, mask: Value, own: Value, how: ops.Opcode, present: Value | None) -> Value:
        """Before each step, every lane holds the fold of those equal to it modulo twice the step.

        So any lane of the other class can stand in for an absent partner.
        """
        lane = self.op(ops.LANE_ID)
        for step in (1 << n for n in reversed(range(self.size.bit_length() - 1))):
            if present is None:
                other = self.shuffle("xor", mask, own, constant(I32, step))
                own = self.folded(how, own, other, step)
                continue
            spaced = constant(
                integer(self.size), sum(1 << n for n in range(0, self.size, 2 * step))
            )
            first = self.op(ops.AND, self.op(ops.XOR, lane, step), 2 * step - 1)
            others = self.op(ops.SHL, spaced, self.resized(first, self.size))
            others = self.op(ops.AND, others, self.resized(present, self.size))
            other = self.shuffle("index", mask, own, self.resized(self.op(ops.CTZ, others), 32))
            alone = self.op(ops.EQ, others, 0)
            own = self.op(ops.SELECT, alone, own, self.folded(how, own, other, step))
        return own

    def folded(self, how: ops.Opcode, own: Value, other: Value, step: int) -> Value:
        if how.commutes:
            return self.op(how, own, other)
        is_lower = self.op(ops.EQ, self.op(ops.AND, self.op(ops.LANE_ID), step), 0)
        lower, upper = (
            self.op(ops.SELECT, is_lower, *pair) for pair in ((own, other), (other, own))
        )
        return self.op(how, lower, upper)

    def match(self, mask: Value, offered: Value, present: Value) -> Value:
        """Each pass serves the lanes that agree with the first lane not yet served."""
        builder = self.builder
        initial = [self.resized(present, self.size), constant(I64, 0)]
        with builder.inside(loop_region(initial)) as body:
            waiting, found = body.arguments[1:]
            builder.effect(ops.BREAK_IF, self.op(ops.EQ, waiting, 0), waiting, found)
            first = self.resized(self.op(ops.CTZ, waiting), 32)
            agrees = self.op(ops.EQ, offered, self.shuffle("index", mask, offered, first))
            peers = self.op(ops.BALLOT, mask, agrees)
            rest = self.op(ops.XOR, waiting, self.resized(peers, self.size))
            builder.effect(ops.YIELD, rest, self.op(ops.SELECT, agrees, peers, found))
        return builder.loop(constant(I64, self.size), initial, body)[1]

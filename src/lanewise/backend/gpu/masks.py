"""Replaces `activemask` with values computed from the structured control flow.

A branch that may split a warp is preceded by a ballot of its condition, and a loop that lanes may
leave apart carries the mask of those still in it. After either, the mask is what it was before.
Once masks are data, nothing that LLVM does to the control flow can change who takes part.

Legal: no lane that a ballot names can be blocked elsewhere, which `divergence` has checked.
"""

from __future__ import annotations

from lanewise.analysis.uniformity import Uniformity
from lanewise.backend.gpu.divergence import needs_mask
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import ANY_BLOCK, Kernel, Op, Region, Value, constant
from lanewise.ir.types import I32, I64


def make_masks_explicit(kernel: Kernel, uniformity: Uniformity) -> None:
    if any(map(needs_mask, kernel.body.ops)):
        head = Builder()
        _Masks(uniformity).region(kernel.body, _launched_lanes(kernel, head))
        kernel.body.ops[:0] = head.region.ops


def _launched_lanes(kernel: Kernel, builder: Builder) -> Value:
    if kernel.block == ANY_BLOCK:
        return _launched_lanes_of_any_block(kernel, builder)
    whole_warps, rest = divmod(kernel.threads, kernel.warp_size)
    everyone, last = (constant(I64, (1 << lanes) - 1) for lanes in (kernel.warp_size, rest))
    if not rest or not whole_warps:
        return last if rest else everyone
    is_last = builder.value(ops.EQ, builder.value(ops.WARP_ID), constant(I32, whole_warps))
    return builder.value(ops.SELECT, is_last, last, everyone)


def _launched_lanes_of_any_block(kernel: Kernel, builder: Builder) -> Value:
    x, y, z = (builder.value(ops.BLOCK_DIM, attribute=axis) for axis in range(3))
    before = builder.value(ops.MUL, builder.value(ops.WARP_ID), constant(I32, kernel.warp_size))
    left = builder.value(ops.SUB, builder.value(ops.MUL, builder.value(ops.MUL, x, y), z), before)
    lanes = builder.value(ops.MIN, left, constant(I32, kernel.warp_size))
    past = builder.value(ops.SHL, constant(I64, 1), builder.resize(lanes, I64))
    return builder.value(ops.SUB, past, constant(I64, 1))


class _Masks:
    def __init__(self, uniformity: Uniformity) -> None:
        self.uniformity = uniformity

    def region(self, region: Region, mask: Value, carries: bool = False) -> None:
        """`carries` says that the region is a loop's, whose last carried value is the mask."""
        before, region.ops = region.ops, []
        for op in before:
            builder = Builder(region, op.location)
            if op.opcode is ops.ACTIVEMASK:
                builder.define(op.results, [mask])
                continue
            if op.opcode is ops.IF and needs_mask(op):
                self.branch(builder, op, mask)
            elif op.opcode is ops.LOOP and needs_mask(op):
                self.loop(op, mask)
            elif carries and op.opcode in (ops.BREAK_IF, ops.YIELD):
                op.operands.append(mask)
                if op.opcode is ops.BREAK_IF and not self.uniformity[op.operands[0]].uniform:
                    mask = builder.value(ops.BALLOT, mask, builder.value(ops.NOT, op.operands[0]))
            region.ops.append(op)

    def branch(self, builder: Builder, op: Op, mask: Value) -> None:
        then = otherwise = mask
        if self.uniformity.splits_warp(op):
            then = builder.value(ops.BALLOT, mask, op.operands[0])
            otherwise = builder.value(ops.XOR, mask, then)
        self.region(op.regions[0], then)
        self.region(op.regions[1], otherwise)

    def loop(self, op: Op, mask: Value) -> None:
        body, count = op.regions[0], op.operands[0]
        if not self.uniformity.splits_warp(op):
            self.region(body, mask)
            return
        # Lanes whose passes have run out must stay for one more ballot, to say so.
        head, carried = Builder(location=op.location), Value(I64)
        staying = carried
        if not self.uniformity[count].uniform:
            goes_on = head.value(ops.LT, body.arguments[0], count)
            staying = head.value(ops.BALLOT, carried, goes_on)
            head.effect(ops.BREAK_IF, head.value(ops.NOT, goes_on), *body.arguments[1:], carried)
            op.operands[0] = constant(I64, self.uniformity.ranges[count].high)
        self.region(body, staying, carries=True)
        body.ops[:0] = head.region.ops
        body.arguments.append(carried)
        op.operands.append(mask)
        op.results.append(Value(I64, op))

"""Makes a loop notice that its lanes are polling, by comparing hashes of its passes."""

from __future__ import annotations

from lanewise.backend.resumable.state import State, anyone
from lanewise.ir import ops, polling
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import BOOL, I32, I64, integer
from lanewise.passes.editing import rewrite

_ODD_MULTIPLIER = 0x9E3779B97F4A7C15


def watch(kernel: Kernel, loop: Op, state: State) -> None:
    body, watched, patience = loop.regions[0], polling.watched(loop), polling.patience(loop)
    this_pass, last_pass, repeats = state.slot(I64), state.slot(I64), state.slot(I32)

    def mix(builder: Builder, value: Value) -> None:
        if value.type is not BOOL:
            value = builder.value(ops.BITCAST, value, type=integer(value.type.bits))
        if value.type is not I64:
            value = builder.value(ops.ZEXT, value, type=I64)
        mixed = builder.value(ops.ADD, this_pass.get(builder), value)
        mixed = builder.value(ops.MUL, mixed, constant(I64, _ODD_MULTIPLIER))
        this_pass.set(
            builder,
            builder.value(ops.XOR, mixed, builder.value(ops.LSHR, mixed, constant(I64, 32))),
        )

    def note_read(builder: Builder, op: Op) -> bool:
        if op.result in watched:
            builder.region.ops.append(op)
            mix(builder, op.result)
        return op.result in watched

    def reset(builder: Builder, op: Op) -> bool:
        if op is loop:
            for slot in this_pass, last_pass, repeats:
                slot.set(builder, 0)
            builder.region.ops.append(op)
        return op is loop

    rewrite(body, ops.LOAD, note_read)
    rewrite(body, ops.ATOMIC, note_read)
    rewrite(kernel.body, ops.LOOP, reset)

    builder, end = Builder(body, loop.location), body.ops.pop()
    for carried, value in zip(body.arguments[1:], end.operands, strict=True):
        if carried in watched:
            mix(builder, value)
    mix(builder, builder.value(ops.ACTIVEMASK))
    same = builder.value(ops.EQ, this_pass.get(builder), last_pass.get(builder))
    one_more = builder.value(ops.ADD, repeats.get(builder), constant(I32, 1))
    one_more = builder.value(ops.MIN, one_more, constant(I32, patience))
    repeats.set(builder, builder.value(ops.SELECT, same, one_more, constant(I32, 0)))
    last_pass.set(builder, this_pass.get(builder))
    this_pass.set(builder, 0)
    moving = anyone(builder, builder.value(ops.LT, repeats.get(builder), constant(I32, patience)))
    state.polling.set(builder, builder.value(ops.NOT, moving))
    state.progress.set(builder, builder.value(ops.OR, state.progress.get(builder), moving))
    body.ops.append(end)

"""Appends a record of a warp's `trace` to a log, and has the runtime empty a log that is full."""

from __future__ import annotations

from lanewise.backend.cpu.abi import Field
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm.writer import i64
from lanewise.ir.nodes import Op

ROWS = 3
"""A record has rows of 32 bits for each lane: its `Head`, and then one for each operand."""


class Log(Field):
    """Takes the place of record zero."""

    NEXT = 0
    END = 1


class Head(Field):
    SITE = 0
    BLOCK = 1
    WARP = 2
    ACTIVE = 3


def emit_trace(lanes: Lanes, op: Op) -> None:
    f, frame = lanes.f, lanes.frame
    log = f.pointer(lanes.scalar(op.operands[0]))
    number = Log.NEXT.get(f, log)
    record = f.index(log, "i32", f.binary("mul", number, ROWS * lanes.width))
    head = i64(op.attribute), frame.block, frame.warp, f.resize(lanes.active, "i64")
    for field, word in zip(Head, head, strict=True):
        field.set(f, record, word)
    for row, operand in enumerate(op.operands[1:], 1):
        f.store(f.index(record, "i32", row * lanes.width), lanes.vector(operand))
    Log.NEXT.set(f, log, following := f.binary("add", number, 1))
    with f.when(f.compare("eq", following, Log.END.get(f, log)), rarely=True):
        frame.print(op, [])

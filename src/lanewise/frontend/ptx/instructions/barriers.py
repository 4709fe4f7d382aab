"""Barriers: of a warp, of the block, and the numbered ones that wait for a count of threads."""

from __future__ import annotations

from lanewise.frontend.ptx.accesses import POLLED
from lanewise.frontend.ptx.instructions.warps import to_machine
from lanewise.frontend.ptx.step import Step, handles
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import BOOL, I32, I64

_NUMBERED = 16


@handles("bar", "barrier")
def _barrier(s: Step) -> None:
    if s.take("warp"):
        s.need("sync")
        s.builder.effect(ops.SYNCWARP, to_machine(s, s.read(0, I32)))
        return
    s.take("cta")
    s.take("aligned")
    kind = s.need("sync", "arrive", "red")
    reduces = int(kind == "red")
    number = s.read(reduces, I32)
    count = s.read(reduces + 1, I32) if s.count > 1 + 2 * reduces else None
    if count is not None:
        if reduces:
            raise s.unmodelled()
        _meet(s, number, count, waits=kind == "sync")
    elif kind == "sync":
        s.builder.effect(ops.BARRIER)
    elif reduces:
        _reduce(s, s.read(2, BOOL))
    else:
        raise s.malformed("the count of threads is missing")


def _reduce(s: Step, truth: Value) -> None:
    mode = s.need("popc", "and", "or")
    s.type("u32" if mode == "popc" else "pred")
    count = s.op(ops.BARRIER_COUNT, s.op(ops.NOT, truth) if mode == "and" else truth)
    if mode == "popc":
        s.write(0, count)
    else:
        s.write(0, s.op(ops.EQ, count, 0) if mode == "and" else s.op(ops.LT, 0, count))


def _meet(s: Step, number: Value, count: Value, waits: bool) -> None:
    """Each barrier has a count of arrivals, and a phase that the last to arrive advances."""
    builder = s.builder
    base = s.convert(s.machine.address_of_scratch("barriers", "shared", _NUMBERED), I32)
    arrivals = s.op(ops.ADD, base, s.op(ops.MUL, number, 8))
    phase, last = s.op(ops.ADD, arrivals, 4), s.op(ops.SUB, count, 1)
    (before,) = s.load("shared", phase, I32, vouched=POLLED)
    builder.effect(ops.FENCE, attribute="block")
    with builder.when(s.op(ops.EQ, s.atomic("shared", arrivals, "inc", last), last)):
        s.atomic("shared", phase, "add", constant(I32, 1))
    if waits:
        with builder.inside(loop_region([])) as body:
            builder.effect(ops.FENCE, attribute="block")
            (now,) = s.load("shared", phase, I32, vouched=POLLED)
            builder.effect(ops.BREAK_IF, s.op(ops.NOT, s.op(ops.EQ, now, before)))
            builder.effect(ops.YIELD)
        builder.loop(constant(I64, ops.FOREVER), [], body)

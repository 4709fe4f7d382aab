"""Carries a value to the next pass, where that pass would load it again.

    for k in range(n):                     a = x[0]
        out[k] = x[k] + x[k + 1]    ->     for k in range(n):
                                               b = x[k + 1]; out[k] = a + b; a = b

Legal: the address of one access in each pass is that of the load in the next, and nothing else in
the loop can change those bytes or let another thread do so. See `first_pass` for the first load.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.analysis.known import Known
from lanewise.analysis.lines import Line
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.ops import Trait
from lanewise.ir.polling import synchronizes
from lanewise.ir.types import I64, Type
from lanewise.passes.editing import carry, if_any_pass, rewrite_loops
from lanewise.passes.first_pass import foreseeable, run_early

MAX_CARRIED = 24
"""Each takes a register."""


class _Track(NamedTuple):
    """An address is a function of one moving index. Two tracks with the same `shape` share it."""

    shape: object
    line: Line
    type: Type

    def place(self, passes_later: int) -> object:
        start = (self.line.start + self.line.step * passes_later).wrapped(self.type)
        return self.shape, *(frozenset(x.terms.items()) for x in (start, self.line.step))


def carry_reloads(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body = loop.regions[0]
        accesses = [op for op in body.ops if op.opcode in (ops.LOAD, ops.STORE)]
        roots = [known.address(op.operands[0])[0] for op in accesses]
        if len(set(roots)) == len(roots) or synchronizes(loop):
            return False
        tracks = {op: track for op in accesses if (track := _track(op, loop, known))}
        by_place = {track.place(0): op for op, track in tracks.items()}
        pairs = {op: by_place.get(x.place(1)) for op, x in tracks.items() if op.results}
        early = foreseeable(loop, known) if any(pairs.values()) else []
        givers = {
            load: giver
            for load, giver in pairs.items()
            if giver and load in early and _is_undisturbed(load, giver, loop, known)
        }
        if not 0 < len(givers) <= MAX_CARRIED:
            return False

        with builder.inside(Region()) as arm:
            firsts = run_early(builder, loop, early, list(givers)[-1])
            results, loop.results = loop.results, [Value(x.type, loop) for x in loop.results]
            builder.effect(ops.YIELD, *loop.results)
            arm.ops.insert(-1, loop)
        given = {load: giver.moved for load, giver in givers.items()}
        for load, value in given.items():
            carried = Value(value.type)
            carry(loop, carried, firsts[load.result], value, [carried] * len(body.breaks))
            load.opcode, load.operands, load.attribute = ops.COPY, [carried], None
            message = "the pass before had this value, so it is kept rather than loaded again"
            kernel.remark(load.location, "reload", message)
        if_any_pass(builder, loop, arm, results)
        return True

    return rewrite_loops(kernel.body, edit)


def _track(op: Op, loop: Op, known: Known) -> _Track | None:
    (root, offset), inside = known.address(op.operands[0]), known.inside(loop)
    shape = root, op.moved.type
    moving = [x for x in offset.terms if x in inside]
    if root in inside or not moving:
        return None
    cast = moving[0].op
    if len(moving) == 1 and cast and cast.opcode in (ops.SEXT, ops.ZEXT):
        line = known.line(cast.operands[0], loop)
        rest = frozenset((None if x in inside else x, n) for x, n in offset.terms.items())
        if line and not offset.constant:
            return _Track((shape, cast.opcode, rest), line, cast.operands[0].type)
    line = known.line_of_sum(offset, loop)
    return _Track(shape, line, I64) if line and line.step.terms else None


def _is_undisturbed(load: Op, giver: Op, loop: Op, known: Known) -> bool:
    """Only the giver may write the array, and then only after the load."""
    writes = [op for op in loop.walk() if op.opcode.traits & Trait.WRITES]
    clashing = [op for op in writes if known.aliasing.may_overlap(op.operands[0], load.operands[0])]
    order = loop.regions[0].ops.index
    return not clashing or (clashing == [giver] and order(load) < order(giver))

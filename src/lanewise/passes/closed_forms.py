"""Loop normalization, first half: counters become functions of the number of the pass.

`i` that starts at `a` and grows by `s` is `a + pass * s`, however the source advanced it.

Legal: the identity holds in wrapping arithmetic, in each lane by itself.
"""

from __future__ import annotations

from lanewise.analysis.inductions import Induction, inductions
from lanewise.analysis.known import Known
from lanewise.analysis.linear import ZERO, Sums
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import I64
from lanewise.passes.editing import rewrite, substitute


def close_counters(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        counters = [counter for counter in inductions(loop, Sums()) if _is_open(loop, counter)]
        if not counters:
            return False
        steps = [counter.step.build(builder.value, counter.value.type) for counter in counters]
        builder.region.ops.append(loop)
        for counter, step in zip(counters, steps, strict=True):
            _close(builder, loop, counter, step)
        message = "this loop's counters are derived from the number of the pass"
        kernel.remark(loop.location, "normalize", message)
        return True

    return rewrite(kernel.body, ops.LOOP, edit)


def _is_open(loop: Op, counter: Induction) -> bool:
    """A loop that can break still carries a closed counter, but only to give its last value."""
    body = loop.regions[0]
    if counter.step == ZERO or not body.breaks:
        return counter.step != ZERO
    derived, following = {counter.value}, body.yielded[counter.slot]
    for op in body.walk():
        read = op.operands.copy()
        if op is body.ops[-1]:
            del read[counter.slot]
        elif op in body.breaks and read[counter.slot + 1] in (counter.value, following):
            del read[counter.slot + 1]
        if not derived.isdisjoint(read):
            if not op.opcode.pure:
                return True
            derived.add(op.result)
    return False


def _after(builder: Builder, counter: Induction, step: Value, passes: Value) -> Value:
    travel = builder.value(ops.MUL, builder.resize(passes, step.type), step)
    return builder.value(ops.ADD, counter.initial, travel)


def _close(builder: Builder, loop: Op, counter: Induction, step: Value) -> None:
    body, slot = loop.regions[0], counter.slot
    unchanged = [op for op in body.breaks if op.operands[slot + 1] is counter.value]
    advanced = [op for op in body.breaks if op.operands[slot + 1] is body.yielded[slot]]
    head = Builder(location=loop.location)
    substitute(body.ops, {counter.value: _after(head, counter, step, body.arguments[0])})
    for op in unchanged:
        op.operands[slot + 1] = counter.value
    body.yielded[slot] = head.value(ops.ADD, counter.value, step)
    for op in advanced:
        op.operands[slot + 1] = body.yielded[slot]
    body.ops[:0] = head.region.ops
    if not body.breaks:
        result, loop.results[slot] = loop.results[slot], Value(step.type, loop)
        passes = builder.value(ops.MAX, loop.operands[0], constant(I64, 0))
        builder.define([result], [_after(builder, counter, step, passes)])

"""Passes a value through branches and loops in 32 bits, where it is only ever a widened one.

Legal: for a float, each value that flows there is a float32, or picks among such values. For an
integer, its range shows it. Either way, narrowing it and widening it again gives the same bits.
Signed integers need nothing here, since back ends hold them as their ranges allow.
"""

from __future__ import annotations

from collections import defaultdict

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.types import F32, F64, I32, I64
from lanewise.passes.editing import insert_before, rewrite, run_all
from lanewise.passes.rules.floats import KEEP_PRECISION, as_single


def narrow_carried(kernel: Kernel, known: Known) -> bool:
    singles = _singles(kernel, known) if known.by_opcode[ops.FCAST] else set()
    slots: dict[Op, list[int]] = defaultdict(list)
    for op in [*known.by_opcode[ops.LOOP], *known.by_opcode[ops.IF]]:
        for slot, result in enumerate(op.results):
            carried = op.regions[0].arguments[slot + 1 :]
            if result in singles or (carried and _is_unsigned_word(carried[0], op, slot, known)):
                slots[op].append(slot)

    def edit(builder: Builder, op: Op) -> bool:
        if op not in slots:
            return False
        after = Builder(location=op.location)
        for slot in slots[op]:
            kind = "a float64" if op.results[slot].type is F64 else "an int64"
            kernel.remark(op.location, "narrow", f"{kind} here fits 32 bits, so it is kept in 32")
            _narrow(builder, op, slot, after)
        builder.region.ops += [op, *after.region.ops]
        return True

    return bool(slots) and run_all(rewrite(kernel.body, x, edit) for x in (ops.LOOP, ops.IF))


def _is_unsigned_word(carried: Value, loop: Op, slot: int, known: Known) -> bool:
    if carried.type is not I64 or carried.bounds is None or carried.bounds[1] <= I32.highest:
        return False
    values = [carried, *(op.operands[slot + 1] for op in loop.regions[0].breaks)]
    return all(known.ranges[value].within(Interval(0, 2**32 - 1)) for value in values)


def _singles(kernel: Kernel, known: Known) -> set[Value]:
    """The float64s that are made of float32s and of nothing more precise."""
    users: dict[Value, list[Value]] = defaultdict(list)
    derived = set()
    for op in kernel.body.walk():
        keeps = op.opcode in KEEP_PRECISION or op.opcode is ops.SELECT
        for target, source in [(op.result, x) for x in op.operands] if keeps else op.flows():
            if source.type is F64:
                users[source].append(target)
                derived.add(target)

    def reached(sources: list[Value]) -> set[Value]:
        found = set()
        while sources:
            fresh = [x for x in users.get(sources.pop(), ()) if x not in found]
            found.update(fresh)
            sources += fresh
        return found

    roots = [value for value in users if value not in derived]
    widened = reached([x for x in roots if x.made_by(ops.FCAST)])
    return widened - reached([x for x in roots if as_single(x) is None])


def _narrow(before: Builder, op: Op, slot: int, after: Builder) -> None:
    wide = op.results[slot]
    narrowing, narrow, widening = (
        (ops.FCAST, F32, ops.FCAST) if wide.type is F64 else (ops.TRUNC, I32, ops.ZEXT)
    )
    for region in op.regions:
        for way in (*region.breaks, region.ops[-1]):
            builder, position = Builder(location=op.location), slot + (way.opcode is ops.BREAK_IF)
            way.operands[position] = builder.value(narrowing, way.operands[position], type=narrow)
            insert_before(region, {way: builder.region.ops})
    if op.opcode is ops.LOOP:
        body, head = op.regions[0], Builder(location=op.location)
        op.operands[slot + 1] = before.value(narrowing, op.operands[slot + 1], type=narrow)
        carried, body.arguments[slot + 1] = body.arguments[slot + 1], Value(narrow)
        head.define([carried], [head.value(widening, body.arguments[slot + 1], type=wide.type)])
        body.ops[:0] = head.region.ops
    op.results[slot] = Value(narrow, op)
    after.define([wide], [after.value(widening, op.results[slot], type=wide.type)])

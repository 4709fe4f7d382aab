"""Rolls a loop of products and its stores together with a repeat of them that may follow.

    loop(a); store(m)                       for half in range(1 + c):
    if c: loop(b); store(n)           ->        loop(b if half else a); store(n if half else m)

Legal: see `merger`. Nothing with an effect stands between the two, and neither gives a value.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import TRUE, Kernel, Op, Region, Value, constant
from lanewise.ir.types import I64
from lanewise.passes.editing import regions
from lanewise.passes.tiles.editing import has_dot
from lanewise.passes.tiles.merger import Differ, Merger, effects


def roll_repeats(kernel: Kernel, known: Known) -> bool:
    for region in regions(kernel.body):
        fixed = effects(region)
        starts = [n for n, op in enumerate(fixed) if op.opcode is ops.LOOP and has_dot(op)]
        for start in starts:
            end = next((n for n in range(start + 1, len(fixed)) if has_dot(fixed[n])), None)
            if end and _roll(region, fixed[start:end], fixed[end : 2 * end - start]):
                message = "a copy of this loop follows it, so they share code"
                kernel.remark(fixed[start].location, "merge", message)
                return True
    return False


def _guarded(following: list[Op]) -> tuple[list[Op], list[tuple[Value, bool]]]:
    """The ops within one-armed branches, and the outcomes that lead to them."""
    tests, op = [], following[0]
    while op.opcode is ops.IF and not op.results and not all(map(effects, op.regions)):
        truth = bool(effects(op.regions[0]))
        tests.append((op.operands[0], truth))
        following = effects(op.regions[not truth])
        if len(following) != 1:
            break
        (op,) = following
    return following, tests


def _roll(region: Region, first: list[Op], following: list[Op]) -> bool:
    second, tests = _guarded(following)
    replaced = first + (following[:1] if tests else second)
    gone = {x for op in replaced for x in (*op.results, *op.defined())}
    for op in region.ops:
        if op not in replaced and any(x in gone for inner in op.walk() for x in inner.operands):
            if not op.opcode.pure:
                return False
            gone.add(op.result)
    if len(first) != len(second) or any(op.opcode is ops.BREAK_IF for op in first):
        return False
    builder, body, repeats = Builder(location=first[0].location), loop_region([]), TRUE
    with builder.inside(body):
        merger = Merger(builder, builder.value(ops.EQ, body.arguments[0], constant(I64, 0)), gone)
    try:
        for condition, truth in tests:
            outcome = merger.lifted(condition, {})
            repeats = builder.value(
                ops.AND, repeats, outcome if truth else builder.value(ops.NOT, outcome)
            )
        with builder.inside(body):
            for pair in zip(first, second, strict=True):
                merger.op(*pair)
            builder.effect(ops.YIELD)
    except Differ:
        return False
    builder.location = first[0].location
    builder.loop(builder.value(ops.SELECT, repeats, constant(I64, 2), constant(I64, 1)), [], body)
    position = region.ops.index(replaced[-1])
    region.ops[position:position] = builder.region.ops
    region.ops = [op for op in region.ops if op not in replaced and gone.isdisjoint(op.results)]
    return True

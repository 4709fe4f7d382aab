"""Unrolls a loop by the period of an index.

`ring[k % 3]`, a parity or a swap of two arrays is then a constant in each copy.

Legal: the same passes run in the same order. Those left over after the last whole period run in a
loop of their own, where lanes with different counts no longer meet. So a loop with a warp operation
needs a uniform count.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

from lanewise.analysis.known import Known
from lanewise.analysis.trip_counts import simulate
from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.polling import sources_in
from lanewise.ir.types import I64, LOCAL
from lanewise.passes.editing import copy_pass, rewrite_loops, run_of_passes, size

MAX_PERIOD = 16
MAX_SIZE_FOR_ARRAYS = 2048
MAX_SIZE = 160
"""In ops after unrolling, where it saves only a division or a test."""


def unroll_by_period(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        count, body = loop.operands[0], loop.regions[0]
        if 2 * size(loop) > MAX_SIZE_FOR_ARRAYS:
            return False
        places = [x for op in body.walk() for x in op.operands if x.type is LOCAL]
        tests = [op.operands[0] for op in body.walk() if op.opcode in (ops.IF, ops.SELECT)]
        divisions = [op.result for op in body.walk() if op.opcode in (ops.FLOORDIV, ops.FLOORMOD)]
        if not (places or tests or divisions):
            return False
        sources = sources_in(loop)
        for wanted, limit in (places, MAX_SIZE_FOR_ARRAYS), (tests + divisions, MAX_SIZE):
            needed = sources(wanted)
            cycles = _cycles(loop, needed, sources)
            period = math.lcm(*cycles.values(), *_periods(loop, needed, known))
            if not 1 < period <= MAX_PERIOD or period * size(loop) > limit:
                continue
            if known.most_passes(loop) <= period or not known.may_regroup(loop, [count]):
                continue
            if count.number == ops.FOREVER and not places:
                continue
            builder.define(loop.results, _unrolled(builder, loop, period, list(cycles)))
            message = f"an index here repeats every {period} passes, so that many are unrolled"
            kernel.remark(loop.location, "period", message)
            return True
        return False

    return rewrite_loops(kernel.body, edit)


def _periods(loop: Op, needed: set[Value], known: Known) -> Iterator[int]:
    """Of the remainders of counters."""
    for op in loop.walk():
        if op.opcode in (ops.FLOORMOD, ops.FLOORDIV, ops.AND) and op.result in needed:
            divisor = (op.operands[1].number or 0) + (op.opcode is ops.AND)
            if divisor < 2 or (op.opcode is ops.AND and divisor.bit_count() > 1):
                continue
            find = known.line if op.opcode is ops.AND else known.exact_line
            line = find(op.operands[0], loop)
            if (
                line
                and line.step.number
                and all(x % divisor == 0 for m, x in line.start.terms.items() if m)
            ):
                yield divisor // math.gcd(divisor, line.step.number)


def _cycles(
    loop: Op, needed: set[Value], sources: Callable[[list[Value]], set[Value]]
) -> dict[int, int]:
    """The carried values that come back to where they began, each with after how many passes."""
    found, carried = {}, loop.regions[0].arguments[1:]
    for slot, value in enumerate(carried):
        behind = sources([value]) if value in needed else set()
        state = [x for x in carried if x in behind]
        if state and loop.regions[0].arguments[0] not in behind:
            first = [loop.operands[carried.index(x) + 1] for x in state]
            later = zip(range(MAX_PERIOD + 1), simulate(loop, state), strict=False)
            if period := next((n for n, values in later if n and values == first), None):
                found[slot] = period
    return found


def _unrolled(builder: Builder, loop: Op, period: int, cyclic: list[int]) -> list[Value]:
    old, (count, *initial) = loop.regions[0], loop.operands
    length, forever = constant(I64, period), count.number == ops.FOREVER
    rounds = count if forever else builder.value(ops.FLOORDIV, count, length)
    if old.breaks and not forever:
        rounds = builder.value(ops.ADD, rounds, constant(I64, 1))

    def restarted(values: list[Value]) -> list[Value]:
        return [initial[slot] if slot in cyclic else x for slot, x in enumerate(values)]

    with builder.inside(loop_region(initial)) as body:
        carried = restarted(body.arguments[1:])
        done = builder.value(ops.MUL, body.arguments[0], length)
        for step in range(period):
            number = builder.value(ops.ADD, done, constant(I64, step))
            if old.breaks and not forever:
                is_over = builder.value(ops.NOT, builder.value(ops.LT, number, count))
                builder.effect(ops.BREAK_IF, is_over, *carried)
            renamed = dict(zip(old.arguments, [number, *carried], strict=True))
            carried = copy_pass(builder, loop, renamed)
        builder.effect(ops.YIELD, *restarted(carried))
    results = builder.loop(rounds, initial, body)
    return (
        results if old.breaks or forever else _left_over(builder, loop, length, restarted(results))
    )


def _left_over(builder: Builder, loop: Op, period: Value, carried: list[Value]) -> list[Value]:
    count = builder.value(ops.MAX, loop.operands[0], constant(I64, 0))
    done = builder.value(ops.MUL, builder.value(ops.FLOORDIV, count, period), period)
    passes = builder.value(ops.FLOORMOD, count, period)
    return run_of_passes(builder, loop, passes, carried, partial(builder.value, ops.ADD, done))

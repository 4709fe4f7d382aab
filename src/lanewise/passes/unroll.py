"""Unrolls a loop of a few passes completely, where that makes an index or a lane distance constant.

Legal: each copy runs with the lanes of its pass. After a break, or where a count that is not
constant may have run out, the later copies run in the `else` of that condition.
"""

from __future__ import annotations

from itertools import islice

from lanewise.analysis.known import Known
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.trip_counts import simulate
from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant, leaves
from lanewise.ir.ops import Trait
from lanewise.ir.polling import sources
from lanewise.ir.types import I64, LOCAL
from lanewise.passes.editing import copy_pass, rewrite, size

# In ops after unrolling. An array in registers is worth far more code than a saved loop counter.
MAX_SIZE = 96
MAX_SIZE_FOR_WINDOWS = 2048
MAX_SIZE_FOR_CONSTANTS = 4096
MAX_BREAKS = 32
MAX_WINDOW = 16


def unroll(kernel: Kernel, known: Known) -> bool:
    # Ranges take a while, so a loop that can be unrolled without them goes first.
    loops = known.by_opcode[ops.LOOP]
    exact = {loop: known.most_passes(loop) for loop in loops if loop.operands[0].number is not None}
    return _unroll(kernel, exact) or _unroll(
        kernel, {loop: known.most_passes(loop) for loop in loops if loop not in exact}
    )


def _unroll(kernel: Kernel, most: dict[Op, int]) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        if loop not in most:
            return False
        passes, is_exact = most[loop], loop.operands[0].number is not None
        if passes * (len(loop.regions[0].breaks) + (not is_exact)) > MAX_BREAKS + 1:
            return False
        growth = (passes - 1) * size(loop)
        is_cheap = growth <= MAX_SIZE * is_exact or (kernel.for_gpu and is_short_window(loop))
        if not is_cheap and (growth > MAX_SIZE_FOR_CONSTANTS or not _yields_constants(loop)):
            return False
        builder.define(loop.results, unrolled(builder, loop, passes))
        if passes > 1:
            message = (
                f"this loop is unrolled: it has {'' if is_exact else 'at most '}{passes} passes"
            )
            kernel.remark(loop.location, "unroll", message)
        return True

    return bool(most) and rewrite(kernel.body, ops.LOOP, edit)


def is_short_window(loop: Op) -> bool:
    """Whether the pass decides an access's guard or clamp. Unrolled, those can be merged."""
    count, body = loop.operands[0].number, loop.regions[0]
    if count is None or count > MAX_WINDOW or count * size(loop) > MAX_SIZE_FOR_WINDOWS:
        return False
    if loop.has(Trait.CONVERGENT) or not loop.has(Trait.READS | Trait.WRITES):
        return False
    if any(op.opcode is ops.LOOP for op in body.walk()):
        return False
    guards = [op.operands[0] for op in body.walk() if op.opcode is ops.IF]
    guards += [op.result for op in body.walk() if op.opcode in (ops.MIN, ops.MAX)]
    inside = loop.defined()
    return any(leaves([guard], inside) == {body.arguments[0]} for guard in guards)


def _yields_constants(loop: Op) -> bool:
    """Whether the pass decides a place in a local array, a divisor, or a lane's neighbour."""
    arguments = loop.regions[0].arguments
    wanted = [op.operands[1] for op in loop.walk() if _is_local_offset(op)]
    wanted += [op.operands[2] for op in loop.walk() if _is_relative_shuffle(op)]
    if not sources(loop, wanted).isdisjoint(arguments):
        return True
    divisors = [op.operands[1] for op in loop.walk() if op.opcode in ops.DIVISIONS]
    seconds = (
        x for y in divisors if y.number is None for (x,) in islice(simulate(loop, [y]), 1, 2)
    )
    return any(second.number is not None for second in seconds)


def _is_local_offset(op: Op) -> bool:
    return op.opcode is ops.OFFSET and op.result.type is LOCAL


def _is_relative_shuffle(op: Op) -> bool:
    return op.opcode is ops.SHUFFLE and op.attribute != "index"


def unrolled(builder: Builder, loop: Op, passes: int) -> list[Value]:
    body, (count, *carried) = loop.regions[0], loop.operands
    open_breaks: list[tuple[Region, Value, list[Value]]] = []

    def leave_if(condition: Value, results: list[Value]) -> None:
        open_breaks.append((builder.region, condition, results))
        builder.region = Region()

    for number in (constant(I64, n) for n in range(passes)):
        if count.number is None:
            leave_if(builder.value(ops.NOT, builder.value(ops.LT, number, count)), carried)
        renamed = dict(zip(body.arguments, [number, *carried], strict=True))
        for op in body.ops[:-1]:
            if op.opcode is ops.BREAK_IF:
                condition, *results = (renamed.get(value, value) for value in op.operands)
                leave_if(condition, results)
            else:
                builder.copy(op, renamed)
        carried = [renamed.get(value, value) for value in body.yielded]
    for outer, condition, results in reversed(open_breaks):
        builder.effect(ops.YIELD, *carried)
        rest, builder.region = builder.region, outer
        carried = builder.branch(condition, builder.yielding(*results), rest)
    return carried


def unrolled_by(builder: Builder, loop: Op, copies: int, ranges: Ranges) -> list[Value]:
    """Runs a power of two of passes at a time, and then the rest. The loop has no break."""
    count = loop.operands[0]
    if ranges[count].low < 0:
        count = builder.value(ops.MAX, count, constant(I64, 0))
    rounds = builder.value(ops.ASHR, count, constant(I64, copies.bit_length() - 1))
    rest = builder.value(ops.AND, count, constant(I64, copies - 1))
    carried = _rounds(builder, loop, rounds, copies, constant(I64, 0), loop.operands[1:])
    done = builder.value(ops.MUL, rounds, constant(I64, copies))
    if rest.number is None:
        return _rounds(builder, loop, rest, 1, done, carried)
    return _passes(builder, loop, done, rest.number, carried)


def _rounds(
    builder: Builder, loop: Op, count: Value, copies: int, first: Value, carried: list[Value]
) -> list[Value]:
    with builder.inside(loop_region(carried)) as body:
        passed = builder.value(ops.MUL, body.arguments[0], constant(I64, copies))
        start = builder.value(ops.ADD, first, passed)
        builder.effect(ops.YIELD, *_passes(builder, loop, start, copies, body.arguments[1:]))
    return builder.loop(count, carried, body)


def _passes(
    builder: Builder, loop: Op, first: Value, copies: int, carried: list[Value]
) -> list[Value]:
    for copy in range(copies):
        number = builder.value(ops.ADD, first, constant(I64, copy))
        renamed = dict(zip(loop.regions[0].arguments, [number, *carried], strict=True))
        carried = copy_pass(builder, loop, renamed)
    return carried

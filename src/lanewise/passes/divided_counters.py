"""Turns a loop whose counter is divided by an invariant into two nested loops.

    for t in range(n):                 for row in range(ceil(n / w)):
        work(t // w, t % w)    ->          for column in range(min(w, n - row * w)):
                                               work(row, column)

Legal: the same passes run in the same order, and a zero divisor gets a loop of its own. The divisor
is uniform, so lanes that shared a pass still do. A loop with a warp operation also needs a uniform
count.
"""

from __future__ import annotations

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.types import I64
from lanewise.passes.editing import is_plain, rewrite_loops, run_of_passes, size

MAX_SIZE = 512
_ZERO, _ONE = constant(I64, 0), constant(I64, 1)


def nest_divided_counters(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        divisions = _divisions(loop, known)
        divisors = [op.operands[1] for op in divisions]
        if not divisions:
            return False
        # A product waits for its factor, which leaves a smaller counter to divide.
        divisor = next(
            (x for x in divisors if not {*x.made_by(ops.MUL)} & {*divisors}), divisors[0]
        )
        if known.most_passes(loop) <= known.ranges[divisor].low:
            return False
        divisions = [op for op in divisions if op.operands[1] is divisor]
        arms = Region(), Region()
        with builder.inside(arms[0]):
            builder.effect(ops.YIELD, *_nested(builder, loop, divisions))
        with builder.inside(arms[1]):
            zeros = {op.result: constant(op.result.type, 0) for op in divisions}
            count, *initial = loop.operands
            builder.effect(
                ops.YIELD, *run_of_passes(builder, loop, count, initial, lambda k: k, zeros)
            )
        is_positive = builder.value(ops.LT, constant(divisor.type, 0), divisor)
        builder.define(loop.results, builder.branch(is_positive, *arms))
        message = "this divides the loop's counter, so the loop is now two nested ones"
        kernel.remark(divisions[0].location, "division", message)
        return True

    return _has_divisions(known) and rewrite_loops(kernel.body, edit)


def factor_divisors(kernel: Kernel, known: Known) -> bool:
    """Beside a division of the counter by `w`, one by `w * h` becomes `t // w // h`.

    That holds only where the product does not wrap, so a copy of the loop stays for where it does.
    """

    def edit(builder: Builder, loop: Op) -> bool:
        divisions = _divisions(loop, known, of_any_sign=True)
        divisors = {op.operands[1] for op in divisions if known.ranges[op.operands[1]].low >= 0}
        for op in divisions:
            factors = sorted(op.operands[1].made_by(ops.MUL), key=lambda x: x not in divisors)
            if factors and factors[0] in divisors and _are_small(factors, known):
                builder.define(
                    loop.results, _factored(builder, loop, divisions, op.operands[1], *factors)
                )
                return True
        return False

    return _has_divisions(known) and rewrite_loops(kernel.body, edit)


def _has_divisions(known: Known) -> bool:
    return any(known.by_opcode[opcode] for opcode in ops.DIVISIONS)


def _are_small(values: list[Value], known: Known) -> bool:
    return all(known.ranges[value].within(Interval(0, 2**31)) for value in values)


def _divisions(loop: Op, known: Known, of_any_sign: bool = False) -> list[Op]:
    """Of the number of the pass, by a uniform invariant that is not negative."""

    def divides_the_pass(op: Op) -> bool:
        counter, divisor = op.operands
        if divisor in known.inside(loop) or not (of_any_sign or known.ranges[divisor].low >= 0):
            return False
        line = known.line(counter, loop)
        bits = counter.type.bits - (op.opcode not in (ops.UDIV, ops.UREM))
        if line is None or (line.start.number, line.step.number) != (0, 1):
            return False
        return known.most_passes(loop) <= 2**bits and known.uniformity[divisor].uniform

    found = [op for op in loop.walk() if op.opcode in ops.DIVISIONS]
    if not found or not is_plain(loop) or size(loop) > MAX_SIZE:
        return []
    found = list(filter(divides_the_pass, found))
    steering = [loop.operands[0], *(op.operands[1] for op in found)]
    return found if found and known.may_regroup(loop, steering) else []


def _nested(builder: Builder, loop: Op, divisions: list[Op]) -> list[Value]:
    width, (count, *initial) = builder.resize(divisions[0].operands[1], I64), loop.operands
    room = builder.value(ops.SUB, builder.value(ops.MAX, count, _ZERO), _ONE)
    rows = builder.value(ops.ADD, builder.value(ops.FLOORDIV, room, width), _ONE)
    is_whole = count.number and width.number and count.number % width.number == 0
    with builder.inside(loop_region(initial)) as outer:
        row, *carried = outer.arguments
        done = builder.value(ops.MUL, row, width)
        left = width if is_whole else builder.value(ops.SUB, count, done)
        decided: dict[Value, Value] = {}

        def number(column: Value) -> Value:
            for op in divisions:
                answer = row if op.opcode in ops.QUOTIENTS else column
                decided[op.result] = builder.resize(answer, op.result.type)
            return builder.value(ops.ADD, done, column)

        passes = builder.value(ops.MIN, width, left)
        builder.effect(ops.YIELD, *run_of_passes(builder, loop, passes, carried, number, decided))
    return builder.loop(rows, initial, outer)


def _factored(
    builder: Builder, loop: Op, divisions: list[Op], product: Value, first: Value, second: Value
) -> list[Value]:
    type, arms, (count, *initial) = product.type, (Region(), Region()), loop.operands
    decided: dict[Value, Value] = {}

    def number(index: Value) -> Value:
        counter = builder.resize(index, type)
        rows, column = (builder.value(opcode, counter, first) for opcode in (ops.UDIV, ops.UREM))
        quotient, row = (builder.value(opcode, rows, second) for opcode in (ops.UDIV, ops.UREM))
        remainder = builder.value(ops.ADD, builder.value(ops.MUL, row, first), column)
        for op in divisions:
            if op.operands[1] is product:
                decided[op.result] = quotient if op.opcode in ops.QUOTIENTS else remainder
        return index

    with builder.inside(arms[0]):
        builder.effect(ops.YIELD, *run_of_passes(builder, loop, count, initial, number, decided))
    with builder.inside(arms[1]):
        builder.effect(ops.YIELD, *builder.copy(loop, {}).results)
    exact = builder.value(ops.MUL, builder.resize(first, I64), builder.resize(second, I64))
    fits = builder.value(ops.ULT, builder.value(ops.SUB, exact, _ONE), constant(I64, type.highest))
    return builder.branch(fits, *arms)

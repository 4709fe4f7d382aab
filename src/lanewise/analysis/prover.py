"""What is known of integers at one point of a forward walk: intervals and linear inequalities.

Inequalities are over true integers. A value joins one as a sum only where that sum cannot wrap, and
otherwise stands for itself. What is learned within `scope` is forgotten at its end.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lanewise.analysis.intervals import Interval, transfer
from lanewise.analysis.linear import ZERO, Linear, Sums
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.types import BOOL, Type

MAX_PASSES = 2**52
"""No loop runs longer: that would take seven weeks at a pass per nanosecond."""

_FACTS_PER_VALUE = 6
_FACTS_PER_PROOF = 2
_LATEST_FACTS = 64


class Prover:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.sums = Sums()
        self.exact_products: set[Value] = set()
        """Those of two variables that cannot wrap."""
        self._intervals: dict[Value, Interval] = {}
        self._exact: dict[Value, Linear] = {}
        self._facts: dict[Value, tuple[Linear, ...]] = {}
        """Sums that are not negative, under each value that they mention."""
        self._counts: dict[Value, Value] = {}
        self._undo: list[tuple[dict[Value, Any], Value, Any]] = []

    @contextmanager
    def scope(self) -> Iterator[None]:
        start = len(self._undo)
        yield
        while len(self._undo) > start:
            table, value, before = self._undo.pop()
            table[value] = before

    # Questions

    def exact(self, value: Value) -> Linear:
        if value.number is not None:
            return Linear({}, value.number)
        return self._exact.get(value) or Linear({value: 1})

    def _own(self, value: Value) -> Interval:
        return self._intervals.get(value) or Interval.of(value.type)

    def interval(self, value: Value) -> Interval:
        if value.number is not None:
            return Interval(value.number, value.number)
        form = self._exact.get(value)
        return self._own(value).meet(self.span(form)) if form else self._own(value)

    def tight_interval(self, value: Value) -> Interval:
        """Slower than `interval`, as it uses the inequalities too."""
        form = self.exact(value)
        return self.interval(value).meet(
            Interval(self._least(form), -self._least(ZERO.minus(form)))
        )

    def span(self, form: Linear) -> Interval:
        low = high = form.constant
        for value, factor in form.terms.items():
            least, most = self._own(value)
            low += factor * (least if factor > 0 else most)
            high += factor * (most if factor > 0 else least)
        return Interval(low, high)

    def _least(self, form: Linear, enough: int | None = None, depth: int = _FACTS_PER_PROOF) -> int:
        """Taking a fact away from a sum never makes it larger, and may leave a simpler one."""
        best = self.span(form).low
        for value, factor in form.terms.items() if depth else ():
            for fact in self._facts.get(value, ()):
                if enough is not None and best >= enough:
                    return best
                times, left_over = divmod(factor, fact.terms[value])
                if times > 0 and not left_over:
                    best = max(best, self._least(form.plus(fact, -times), enough, depth - 1))
        return best

    def at_most(self, a: Value, b: Value, margin: int = 0) -> bool:
        """Whether a + margin <= b."""
        if self.interval(a).high + margin <= self.interval(b).low:
            return True
        return self._least(self.exact(b).minus(self.exact(a)), margin) >= margin

    def non_negative(self, value: Value) -> bool:
        return self.interval(value).low >= 0 or self._least(self.exact(value), 0) >= 0

    def compare(self, opcode: ops.Opcode, a: Value, b: Value) -> bool | None:
        """The outcome of `lt` or `eq`, if it is certain."""
        if self.at_most(a, b, 1):
            return opcode is ops.LT
        if opcode is ops.LT:
            return False if self.at_most(b, a) else None
        if self.exact(a) == self.exact(b):
            return True
        return False if self.at_most(b, a, 1) else None

    def narrowed(self) -> dict[Value, Interval]:
        """The intervals that the latest tests on the path here have narrowed."""
        latest = self._undo[-_LATEST_FACTS:]
        return {value: self._own(value) for table, value, _ in latest if table is self._intervals}

    # Learning

    def declare(self, value: Value, interval: Interval) -> None:
        self._intervals[value] = interval

    def define(self, op: Op) -> None:
        """Takes in an op that has no regions."""
        if op.opcode is ops.CHECK:
            index, extent = map(self.exact, op.operands)
            self._assume(index)
            self._assume(extent.minus(index).shifted(-1))
        elif op.opcode is ops.BREAK_IF:
            self.assume(op.operands[0], False)
        elif op.results and op.result.type.kind == "int":
            operands = [self.interval(value) for value in op.operands if value.type.kind == "int"]
            self.declare(op.result, transfer(op, operands, self.kernel))
            if op.result.type is not BOOL:
                self._relate(op, op.result)

    def _relate(self, op: Op, result: Value) -> None:
        form = None
        if op.opcode in (ops.SEXT, ops.TRUNC):
            form = self.exact(op.operands[0])
        elif result not in self.sums[result].terms:
            form = Linear({}, self.sums[result].constant)
            for value, factor in self.sums[result].terms.items():
                form = form.plus(self.exact(value), factor)
        if form is None:
            for fact in self._implied_by_definition(op, Linear({result: 1})):
                self._assume(fact, only_for=result)
        elif op.opcode is ops.SEXT or self._fits(form, result.type):
            self._exact[result] = form

    def _fits(self, form: Linear, type: Type) -> bool:
        low, high = self.span(form)
        return (low >= type.lowest or self._least(form, type.lowest) >= type.lowest) and (
            high <= type.highest or self._least(ZERO.minus(form), -type.highest) >= -type.highest
        )

    def _implied_by_definition(self, op: Op, result: Linear) -> list[Linear]:
        if op.opcode not in (ops.MIN, ops.MAX, ops.FLOORMOD, ops.FLOORDIV, ops.ASHR, ops.MUL):
            return []
        a, b = map(self.exact, op.operands)
        number = op.operands[1].number
        match op.opcode:
            case ops.MIN:
                return [a.minus(result), b.minus(result)]
            case ops.MAX:
                return [result.minus(a), result.minus(b)]
            case ops.FLOORMOD if self.interval(op.operands[1]).low > 0:
                return [b.minus(result).shifted(-1)]
            case ops.FLOORDIV | ops.ASHR if number is not None and number > 0:
                divisor = number if op.opcode is ops.FLOORDIV else 1 << min(number, 64)
                remainder = a.plus(result, -divisor)
                bounds = [remainder, Linear({}, divisor - 1).minus(remainder)]
                return [*self._sign_of_quotient(a, result), *bounds]
            case ops.FLOORDIV if self.interval(op.operands[1]).low > 0:
                return self._sign_of_quotient(a, result)
            case ops.MUL:
                return self._product(op, result)
        return []

    def _sign_of_quotient(self, dividend: Linear, quotient: Linear) -> list[Linear]:
        if self._least(dividend, 0) >= 0:
            return [quotient]
        return (
            [ZERO.minus(quotient).shifted(-1)] if self._least(ZERO.minus(dividend), 1) > 0 else []
        )

    def _product(self, op: Op, result: Linear) -> list[Linear]:
        """In a loop of `room // step + 1` passes, `pass * step` is at most `room`."""
        a, b = op.operands
        if self.interval(a).times(self.interval(b)).fits(a.type):
            self.exact_products.add(op.result)
        for passes, step in (a, b), (b, a):
            form = self.exact(passes)
            index = next(iter(form.terms), None)
            if index not in self._counts or form != Linear({index: 1}):
                continue
            room, divisor = divided_count(self._counts[index]) or (None, None)
            if room and divisor and self.exact(divisor) == self.exact(step):
                most = self.interval(room).high
                if self.interval(step).low > 0 and most < a.type.highest:
                    self.exact_products.add(op.result)
                    limits = [Linear({}, most), self.exact(room)]
                    return [result, *(limit.minus(result) for limit in limits)]
        return []

    def enter_loop(self, count: Value, body: Region) -> None:
        index, *carried = body.arguments
        for value in carried:
            if value.bounds:
                self.declare(value, Interval(*value.bounds))
        self._counts[index] = count
        self.declare(
            index, Interval(0, max(min(self.tight_interval(count).high, MAX_PASSES) - 1, 0))
        )
        if count.number is None:
            self._assume(self.exact(count).minus(self.exact(index)).shifted(-1))

    def assume(self, condition: Value, truth: bool) -> None:
        op = condition.op
        if condition.number is None:
            self._narrow(condition, Interval(truth, truth))
        if op is None:
            return
        if op.opcode is ops.NOT:
            self.assume(op.operands[0], not truth)
        elif op.opcode is (ops.AND if truth else ops.OR):
            for operand in op.operands:
                self.assume(operand, truth)
        elif op.opcode in (ops.LT, ops.ULT, ops.EQ):
            self._assume_comparison(op, truth)

    def _assume_comparison(self, op: Op, truth: bool) -> None:
        a, b = map(self.exact, op.operands)
        gap = b.minus(a)
        if op.opcode is ops.LT:
            self._assume(gap.shifted(-1) if truth else a.minus(b))
        elif op.opcode is ops.ULT:
            if truth and self.non_negative(op.operands[1]):
                self._assume(a)
                self._assume(gap.shifted(-1))
        else:
            for side in gap, a.minus(b):
                if truth or self.span(side).low == 0:
                    self._assume(side if truth else side.shifted(-1))

    def _assume(self, fact: Linear, only_for: Value | None = None) -> None:
        if len(fact.terms) == 1:
            ((value, factor),) = fact.terms.items()
            low, high = self._own(value)
            limit = fact.constant // abs(factor)
            self._narrow(value, Interval(-limit, high) if factor > 0 else Interval(low, limit))
            return
        most = self.span(fact).high
        for value, factor in fact.terms.items() if only_for is None else ():
            # Where the other terms are at their most, this one may be this far from its own.
            low, high = self._own(value)
            if 0 <= (slack := most // abs(factor)) < high - low:
                self._narrow(
                    value,
                    Interval(high - slack, high) if factor > 0 else Interval(low, low + slack),
                )
        for value in fact.terms.keys() & {only_for} if only_for else fact.terms:
            before = self._facts.get(value, ())
            if not any(old.terms == fact.terms and old.constant <= fact.constant for old in before):
                self._undo.append((self._facts, value, before))
                others = [old for old in before if old.terms != fact.terms]
                self._facts[value] = (fact, *others[: _FACTS_PER_VALUE - 1])

    def _narrow(self, value: Value, interval: Interval) -> None:
        self._undo.append((self._intervals, value, self._own(value)))
        self._intervals[value] = self._own(value).meet(interval)


def divided_count(count: Value) -> tuple[Value, Value] | None:
    """The room and the step of a count that is `room // step + 1`."""
    quotient, one = count.made_by(ops.ADD) or (count, count)
    operands = quotient.made_by(ops.FLOORDIV) if one.number == 1 else ()
    return (operands[0], operands[1]) if operands else None

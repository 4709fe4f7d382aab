"""The interval of every integer in a kernel, as it is where the value is defined."""

from __future__ import annotations

from functools import reduce

from lanewise.analysis.inductions import inductions
from lanewise.analysis.intervals import Interval
from lanewise.analysis.linear import Linear
from lanewise.analysis.prover import Prover
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value, is_undefined
from lanewise.ir.types import I32, I64


class Ranges:
    def __init__(self, kernel: Kernel) -> None:
        self._prover = Prover(kernel)
        self._intervals: dict[Value, Interval] = {}
        self._narrowed: dict[Op, dict[Value, Interval]] = {}
        self._entering: dict[Value, Interval] = {}
        self.sums = self._prover.sums
        self._region(kernel.whole_body)

    def __getitem__(self, value: Value) -> Interval:
        if value.number is not None:
            return Interval(value.number, value.number)
        return self._intervals.get(value) or Interval.of(value.type)

    def at(self, loop: Op, value: Value) -> Interval:
        """With what the tests on the way to the loop show."""
        narrowed = self._narrowed.get(loop, {})
        total = Interval(*[self.exact(value).constant] * 2)
        for term, factor in self.exact(value).terms.items():
            total = total.plus(self[term].meet(narrowed.get(term, self[term])).scaled(factor))
        return self[value].meet(total)

    def entering(self, loop: Op, slot: int) -> Interval:
        """Holds the first value of a carried integer that has bounds, and each next one."""
        return self._entering[loop.regions[0].arguments[slot + 1]]

    def exact(self, value: Value) -> Linear:
        """The value as a sum of true integers."""
        return self._prover.exact(value)

    def is_exact_product(self, value: Value) -> bool:
        return value in self._prover.exact_products

    def of_sum(self, form: Linear) -> Interval:
        total = Interval(form.constant, form.constant)
        for value, factor in form.terms.items():
            total = total.plus(self[value].scaled(factor))
        return total

    def _region(self, region: Region) -> None:
        prover = self._prover
        for op in region.ops:
            if op.opcode is ops.IF:
                self._branch(op)
            elif op.opcode is ops.LOOP:
                self._loop(op)
            else:
                prover.define(op)
                if op.results and op.result.type.kind == "int":
                    interval = prover.interval(op.result)
                    if op.result.type is I64 and not interval.fits(I32):
                        interval = prover.tight_interval(op.result)
                    self._record(op.result, interval)

    def _record(self, value: Value, interval: Interval) -> None:
        self._intervals[value] = interval
        self._prover.declare(value, interval)

    def _branch(self, op: Op) -> None:
        for arm, truth in zip(op.regions, (True, False), strict=True):
            with self._prover.scope():
                self._prover.assume(op.operands[0], truth)
                self._region(arm)
        for result, *given in zip(op.results, *(arm.yielded for arm in op.regions), strict=True):
            if result.type.kind == "int":
                self._record(result, self[given[0]].union(self[given[1]]))

    def _loop(self, op: Op) -> None:
        body, prover = op.regions[0], self._prover
        index, *carried = body.arguments
        self._narrowed[op] = prover.narrowed()
        firsts = {
            x: self._here(y) for x, y in zip(carried, op.operands[1:], strict=True) if x.bounds
        }
        with prover.scope():
            prover.enter_loop(op.operands[0], body)
            for value in index, *firsts:
                self._record(value, prover.interval(value))
            for _, value, initial, step in inductions(op, self.sums):
                reach = self[initial].plus(self.of_sum(step).times(self[index]))
                self._record(value, reach.or_wrapped(value.type).meet(self[value]))
            self._region(body)
            for value, following in zip(carried, body.yielded, strict=True):
                if value in firsts:
                    self._entering[value] = firsts[value].union(self._here(following))
        for slot, result in enumerate(op.results):
            if bounds := carried[slot].bounds:
                given = (self[leaving.operands[slot + 1]] for leaving in body.breaks)
                ends = firsts[carried[slot]].union(Interval(*bounds))
                self._record(result, reduce(Interval.union, given, ends))

    def _here(self, value: Value) -> Interval:
        return (
            Interval.of(value.type) if is_undefined(value) else self._prover.tight_interval(value)
        )

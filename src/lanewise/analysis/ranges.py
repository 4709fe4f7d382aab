"""The interval of every integer in a kernel, as it is where the value is defined."""

from __future__ import annotations

from lanewise.analysis.inductions import inductions
from lanewise.analysis.intervals import Interval
from lanewise.analysis.linear import Linear
from lanewise.analysis.prover import Prover
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.types import I32, I64


class Ranges:
    def __init__(self, kernel: Kernel) -> None:
        self._prover = Prover(kernel)
        self._intervals: dict[Value, Interval] = {}
        self.sums = self._prover.sums
        self._region(kernel.body)

    def __getitem__(self, value: Value) -> Interval:
        if value.number is not None:
            return Interval(value.number, value.number)
        return self._intervals.get(value) or Interval.of(value.type)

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
        index = op.regions[0].arguments[0]
        with self._prover.scope():
            self._prover.enter_loop(op.operands[0], index)
            self._record(index, self._prover.interval(index))
            for _, value, initial, step in inductions(op, self.sums):
                reach = self[initial].plus(self.of_sum(step).times(self[index]))
                self._record(value, reach.or_wrapped(value.type))
            self._region(op.regions[0])

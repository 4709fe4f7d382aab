"""Rebuilds a kernel in canonical form, using all that the path to each op proves.

Sums get one order of terms, equal ops are shared, and decided branches and bounds checks go.

Legal: only pure ops are shared, and loads of what was last loaded or stored there, if nothing since
could have changed it. Only pure ops leave a branch whose condition is unknown. So a warp operation
is never merged with another, nor moved across divergence.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import Any

from lanewise.analysis.intervals import Interval
from lanewise.analysis.memory_versions import MemoryVersions
from lanewise.analysis.prover import Prover
from lanewise.ir import ops
from lanewise.ir.builder import Builder, fold, result_type
from lanewise.ir.nodes import (
    FALSE,
    TRUE,
    Kernel,
    Op,
    Region,
    Value,
    constant,
    is_undefined,
    undefined,
)
from lanewise.ir.ops import Opcode
from lanewise.ir.types import BOOL, Type
from lanewise.passes.rules import RULES

# Up to this many ops cost less to run in every lane than to branch around.
MAX_SPECULATED = 12


def simplify(kernel: Kernel) -> None:
    simplifier = _Simplifier(kernel)
    simplifier.builder.effect(ops.YIELD, *simplifier.inline(kernel.body))
    kernel.body = simplifier.builder.region


@lru_cache(maxsize=4096)
def _digest(*parts: object) -> int:
    """Unlike `hash`, the same in every process."""
    return zlib.crc32(repr(parts).encode())


class _Simplifier:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.builder = Builder()
        self.prover = Prover(kernel)
        self.renamed: dict[Value, Value] = {}
        self.available: dict[object, Value] = {}
        self.rewritten: dict[object, Value] = {}
        """For the op at hand, so that rules that call each other visit no operand twice."""
        self.ranks: dict[Value, tuple[int, int]] = {}
        self.loop_depth = 0
        self.memory = MemoryVersions()
        self.attribute: Any = None

    # Values

    def lookup(self, old: Value) -> Value:
        new = self.renamed.get(old, old)
        return self.known(new) if new.type is BOOL and new.number is None else new

    def known(self, value: Value) -> Value:
        low, high = self.prover.interval(value)
        return constant(value.type, low) if low == high else value

    def rank(self, value: Value) -> tuple[int, int]:
        """Orders operands by what they compute, with those that vary in fewer loops first."""
        if value.number is not None:
            return -1, hash(value.number) if value.number == value.number else 0
        return self.ranks[value]

    def value(
        self, opcode: Opcode, *operands: Value, type: Type | None = None, attribute: Any = None
    ) -> Value:
        type = type or result_type(opcode, operands)
        if folded := fold(opcode, operands, type):
            return folded
        if opcode.commutes and self.out_of_order(*operands):
            operands = operands[::-1]
        if form := self.prover.sums.of(opcode, list(operands)):
            return form.build(self.emit, type, sorted(form.terms, key=self.rank))
        meaning = opcode, type, attribute, operands
        if meaning in self.rewritten:
            return self.rewritten[meaning]
        for rule in RULES.get(opcode, ()):
            self.attribute = attribute
            if simpler := rule(self, opcode, type, *operands):
                return self.rewritten.setdefault(meaning, simpler)
        made = self.emit(opcode, *operands, type=type, attribute=attribute)
        return self.known(made) if type.kind == "int" else made

    def has(self, opcode: Opcode, *operands: Value) -> bool:
        return (opcode, result_type(opcode, operands), None, operands) in self.available

    def remark(self, kind: str, message: str) -> None:
        self.kernel.remark(self.builder.location, kind, message)

    def out_of_order(self, a: Value, b: Value) -> bool:
        return b.number is None and (a.number is not None or self.rank(a) > self.rank(b))

    def emit(
        self, opcode: Opcode, *operands: Value, type: Type | None = None, attribute: Any = None
    ) -> Value:
        type = type or operands[0].type
        meaning = opcode, type, attribute, operands
        if meaning not in self.available:
            self.available[meaning] = self.append(opcode, operands, [type], attribute).result
        return self.available[meaning]

    def append(
        self, opcode: Opcode, operands: Sequence[Value], types: list[Type], attribute: Any
    ) -> Op:
        op = self.builder.append(opcode, operands, types, attribute)
        self.prover.define(op)
        self.set_ranks(op.results, opcode, operands, attribute)
        return op

    def set_ranks(
        self, values: list[Value], opcode: Opcode, operands: Sequence[Value], attribute: Any = None
    ) -> None:
        ranks = [self.rank(operand) for operand in operands]
        depth = max(ranks, default=(0,))[0] if opcode.pure else self.loop_depth
        # A parameter's or allocation's name is spelling too.
        named = attribute[0] if opcode in (ops.PARAM, ops.ALLOC) else attribute
        for position, value in enumerate(values):
            self.ranks[value] = depth, hash((_digest(opcode.name, named), position, *ranks))

    # Regions

    @contextmanager
    def nested(self, region: Region) -> Iterator[Region]:
        shared = len(self.available)
        with self.builder.inside(region), self.prover.scope():
            yield region
        self.rewritten.clear()
        while len(self.available) > shared:
            self.available.popitem()

    def inline(self, region: Region) -> list[Value]:
        """Rebuilds the region's ops at the builder, and gives what it yields."""
        for op in region.ops[:-1]:
            self.builder.location = op.location
            operands = [self.lookup(operand) for operand in op.operands]
            if op.opcode is ops.BREAK_IF and operands[0] is TRUE:
                self.builder.effect(ops.BREAK_IF, *operands)
                return [undefined(value.type) for value in region.yielded]
            self.renamed.update(zip(op.results, self.rebuild(op, operands), strict=True))
        return [self.lookup(value) for value in region.yielded]

    def rebuild(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        self.rewritten.clear()
        if op.opcode.pure:
            return [self.value(op.opcode, *operands, type=op.result.type, attribute=op.attribute)]
        match op.opcode:
            case ops.LOAD:
                contents = self.memory.contents(operands[0], op.result.type)
                if contents not in self.available:
                    made = self.append(ops.LOAD, operands, [op.result.type], op.attribute)
                    self.available[contents] = made.result
                return [self.value(ops.BITCAST, self.available[contents], type=op.result.type)]
            case ops.IF:
                return self.branch(op, operands[0], *op.regions)
            case ops.LOOP:
                return self.loop(op, operands[0], operands[1:])
            case ops.BREAK_IF if operands[0] is FALSE:
                return []
            case ops.CHECK if self.in_bounds(*operands):
                self.kernel.remark(op.location, "bounds", "a bounds check here cannot fail")
                return []
        self.memory.note(op.opcode, operands)
        if op.opcode is ops.STORE:
            self.available[self.memory.contents(operands[0], operands[1].type)] = operands[1]
        types = [result.type for result in op.results]
        return self.append(op.opcode, operands, types, op.attribute).results

    def in_bounds(self, index: Value, extent: Value) -> bool:
        return self.prover.non_negative(index) and self.prover.at_most(index, extent, 1)

    def branch(self, op: Op, condition: Value, then: Region, otherwise: Region) -> Sequence[Value]:
        if condition.number is not None:
            return self.inline(then if condition.number else otherwise)
        if negated := condition.made_by(ops.NOT):
            condition, then, otherwise = negated[0], otherwise, then
        if self.only_skips_empty_loop(condition, then, otherwise):
            return self.inline(then)
        work = then.ops[:-1] + otherwise.ops[:-1]
        if len(work) <= MAX_SPECULATED and all(x.opcode.pure and not x.opcode.costly for x in work):
            pairs = zip(self.inline(then), self.inline(otherwise), strict=True)
            return [self.value(ops.SELECT, condition, *pair) for pair in pairs]

        arms, intervals = [], []
        for old, truth in (then, True), (otherwise, False):
            with self.nested(Region()) as arm:
                self.prover.assume(condition, truth)
                self.builder.effect(ops.YIELD, *self.inline(old))
                intervals.append([self.interval_or_none(value) for value in arm.yielded])
            arms.append(arm)
        self.builder.location = op.location
        results = list(self.builder.branch(condition, *arms))
        self.set_ranks(results, ops.IF, [condition])
        inner = {result for arm in arms for made in arm.ops for result in made.results}
        for slot, pair in enumerate(zip(*(arm.yielded for arm in arms), strict=True)):
            if inner.isdisjoint(pair):
                results[slot] = self.value(ops.SELECT, condition, *pair)
            elif known := [arm[slot] for arm in intervals if arm[slot]]:
                self.prover.declare(results[slot], reduce(Interval.union, known))
        return results

    def only_skips_empty_loop(self, condition: Value, then: Region, otherwise: Region) -> bool:
        """Whether the branch is around a loop that would otherwise run no pass anyway."""
        loop, *others = [op for op in then.ops if not op.opcode.pure]
        if len(others) != 1 or loop.opcode is not ops.LOOP or len(otherwise.ops) > 1:
            return False
        unchanged = dict(zip(loop.results, loop.operands[1:], strict=True))
        for given, skipped in zip(then.yielded, otherwise.yielded, strict=True):
            if unchanged.get(given, given) is not skipped:
                return False
        with self.nested(Region()):
            self.prover.assume(condition, False)
            for op in then.ops[: then.ops.index(loop)]:
                (self.renamed[op.result],) = self.rebuild(op, [*map(self.lookup, op.operands)])
            return self.prover.interval(self.lookup(loop.operands[0])).high <= 0

    def interval_or_none(self, value: Value) -> Any:
        return self.prover.interval(value) if value.type.kind == "int" else None

    def loop(self, op: Op, count: Value, initial: list[Value]) -> Sequence[Value]:
        if self.prover.interval(count).high <= 0:
            return initial
        old, body = op.regions[0], op.regions[0].twin()
        carried = body.arguments[1:]
        # Values that start alike and go on alike are one.
        alike: dict[tuple[Value, ...], Value] = {}
        for slot, (before, after) in enumerate(zip(old.arguments[1:], old.yielded, strict=True)):
            if after is before or self.renamed.get(after, after) is initial[slot]:
                carried[slot] = initial[slot]
            else:
                carried[slot] = alike.setdefault((initial[slot], after), carried[slot])
        self.renamed.update(zip(old.arguments, [body.arguments[0], *carried], strict=True))
        self.memory.note_loop(op)
        self.loop_depth += 1
        with self.nested(body):
            self.set_ranks(body.arguments, ops.LOOP, [])
            self.prover.enter_loop(count, body)
            self.builder.effect(ops.YIELD, *self.inline(old))
        self.loop_depth -= 1

        self.builder.location = op.location
        if any(leaving.operands[0] is TRUE for leaving in body.breaks):
            count = self.value(ops.MIN, count, constant(count.type, 1))
        results = list(self.builder.loop(count, initial, body))
        self.builder.region.ops[-1].attribute = op.attribute
        self.set_ranks(results, ops.LOOP, [count])
        ways_out = [leaving.operands[1:] for leaving in body.breaks]
        ways_out += [body.yielded] * (count.number != ops.FOREVER)
        ways_out += [initial] * (self.prover.interval(count).low <= 0)
        inner = {*body.arguments, *(result for made in body.ops for result in made.results)}
        alike.clear()
        for slot, given in enumerate(zip(*ways_out, strict=True)):
            results[slot] = alike.setdefault(given, results[slot])
            choices = {value for value in given if not is_undefined(value)}
            if len(choices) == 1 and inner.isdisjoint(choices):
                results[slot] = choices.pop()
            elif bounds := body.arguments[slot + 1].bounds:
                ends = [initial[slot], *(leaving.operands[slot + 1] for leaving in body.breaks)]
                reach = reduce(Interval.union, map(self.prover.interval, ends), Interval(*bounds))
                self.prover.declare(results[slot], reach)
        return results

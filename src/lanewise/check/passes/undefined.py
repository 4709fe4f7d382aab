"""Follows undefined values from where they start to where they are used.

Each value that may be undefined gets a taint: zero, or the number of the site where it started.
Arithmetic, shuffles and copies through shared or local memory pass a taint on. It is a bug only
once the value steers an effect, or leaves the block.
"""

from __future__ import annotations

from collections import defaultdict
from functools import reduce

from lanewise.check.passes.narrowing import Narrowing
from lanewise.check.passes.places import Places
from lanewise.check.passes.probes import Probes
from lanewise.check.passes.taints import UNWRITTEN, TaintMemory
from lanewise.check.sites import Event, Problem
from lanewise.ir import ops
from lanewise.ir.expression import Expr, apply, select
from lanewise.ir.nodes import Op, Region, Value
from lanewise.ir.ops import EFFECTS
from lanewise.ir.types import BOOL, I32

STOPPED = "an undefined value decides how long this loop runs"

_USES = {
    **dict.fromkeys((ops.BALLOT, ops.BARRIER_COUNT), "votes with it"),
    **dict.fromkeys((ops.MATCH, ops.REDUCE, ops.SYNCWARP), "passes it to a warp operation"),
    ops.CHECK: "uses it as an index",
    ops.ATOMIC: "passes it to an atomic",
    ops.PRINT: "prints it",
}
_PACKING = (ops.SHL, ops.ZEXT, ops.AND)


def follow_undefined_values(probes: Probes, places: Places) -> None:
    follower = _Follower(probes, places)
    if follower.suspects:
        follower.region(probes.kernel.body)


class _Follower:
    def __init__(self, probes: Probes, places: Places) -> None:
        self.probes, self.places = probes, places
        self.memory, self.narrowing = TaintMemory(probes, places), Narrowing(probes)
        self.clean = probes.number(0, I32)
        self.taints: dict[Value, Expr] = {}
        self.suspects = self._find_suspects()

    def _find_suspects(self) -> set[Value]:
        """The values that may be undefined."""
        users: dict[Value, list[Value]] = defaultdict(list)
        pending = []
        for op in self.probes.own:
            flows = [*op.flows()]
            if op.opcode.pure or _only_selects(op):
                flows += [(result, operand) for result in op.results for operand in op.operands]
            for target, source in flows:
                users[source].append(target)
            if op.opcode is ops.SHUFFLE or op in self.narrowing or self.memory.origins(op):
                pending += op.results
        suspects = set()
        while pending:
            if (value := pending.pop()) not in suspects:
                suspects.add(value)
                pending += users[value]
        return suspects

    def taint(self, value: Value) -> Expr:
        return self.taints.get(value, self.clean)

    def either(self, *taints: Expr) -> Expr:
        live = [taint for taint in taints if taint.value is not self.clean.value]
        return reduce(lambda a, b: apply(ops.MAX, a, b), live) if live else self.clean

    def use(self, action: str, *values: Value) -> Expr:
        taint = self.either(*map(self.taint, values))
        is_undefined = ~taint.equals(0)
        self.probes.fault_if(is_undefined, Problem.UNDEFINED, action, taint)
        return is_undefined

    def steer_loop(self, value: Value) -> None:
        """Stops the kernel, which might otherwise never end."""
        if value in self.taints:
            with self.probes.when(self.use("ends a loop by it", value)):
                self.probes.builder.effect(ops.TRAP, attribute=STOPPED)

    def region(self, region: Region) -> None:
        for op in region.ops:
            if op.regions:
                self.construct(op)
            elif op.opcode.pure:
                if op.result in self.suspects:
                    with self.probes.after(op):
                        self.taints[op.result] = self.pure(op)
            else:
                with self.probes.before(op):
                    self.impure(op)

    def construct(self, op: Op) -> None:
        probes, steering, is_loop = self.probes, op.operands[0], op.opcode is ops.LOOP
        only_selects = _only_selects(op)
        with probes.before(op):
            if is_loop:
                self.steer_loop(steering)
            elif not only_selects:
                self.use("branches on it", steering)
        slots = [slot for slot, result in enumerate(op.results) if result in self.suspects]
        for slot in slots if is_loop else ():
            arguments = op.regions[0].arguments
            arguments.append(Value(I32))
            self.taints[arguments[slot + 1]] = probes.of(arguments[-1])
            op.operands.append(self.taint(op.operands[slot + 1]).value)
        for region in op.regions:
            self.region(region)
            for way in *region.breaks, region.ops[-1]:
                given = way.operands[way.opcode is ops.BREAK_IF :]
                way.operands += [self.taint(given[slot]).value for slot in slots]
        with probes.after(op):
            for slot in slots:
                op.results.append(Value(I32, op))
                chooser = self.taint(steering) if only_selects else self.clean
                self.taints[op.results[slot]] = self.either(probes.of(op.results[-1]), chooser)

    def pure(self, op: Op) -> Expr:
        values, taints = [*map(self.probes.of, op.operands)], [*map(self.taint, op.operands)]
        if op in self.narrowing:
            return self.either(*taints, self.narrowing.taint(op))
        if op.opcode is ops.SELECT:
            return self.either(taints[0], select(values[0], *taints[1:]))
        if op.opcode is ops.OR and _packs(op):
            return apply(ops.MIN, *taints)
        if op.opcode in (ops.AND, ops.OR) and op.result.type is BOOL:
            # Compilers flatten a short circuit, whose second test may read anything.
            a, b = (
                (value if op.opcode is ops.OR else ~value) & taint.equals(0)
                for value, taint in zip(values, taints, strict=True)
            )
            return select(a | b, self.clean, self.either(*taints))
        return self.either(*taints)

    def impure(self, op: Op) -> None:
        if op.opcode in _USES:
            self.use(_USES[op.opcode], *op.operands)
        match op.opcode:
            case ops.BREAK_IF:
                self.steer_loop(op.operands[0])
            case ops.SHUFFLE:
                self.taints[op.result] = self.shuffled(op)
            case ops.LOAD | ops.ATOMIC if op.result in self.suspects:
                self.taints[op.result] = self.memory.load(op)
                if op.attribute == "exchange":
                    self.memory.store(op, self.clean)
            case ops.STORE:
                self.memory.store(op, self.taint(op.operands[1]))
                if not self.memory.origins(op):
                    self.use("stores it in global memory", op.operands[1])

    def shuffled(self, op: Op) -> Expr:
        """A lane that takes no part gives zero, so those that do send a taint that never is."""
        probes, (mask, value, lane) = self.probes, op.operands
        self.use(_USES[ops.MATCH], mask)
        operands = probes.of(mask), self.taint(value) - UNWRITTEN, probes.of(lane)
        taint = probes.op(ops.SHUFFLE, *operands, attribute=op.attribute) + UNWRITTEN
        site = probes.site(Event.ORIGIN, "shuffled from a lane that took no part", "absent-lane")
        return self.either(select(taint.equals(UNWRITTEN), site, taint), self.taint(lane))


def _only_selects(op: Op) -> bool:
    """Whether this is a branch that a compiler might as well have flattened."""
    effects = (inner for inner in op.walk() if inner.opcode.traits & EFFECTS)
    return op.opcode is ops.IF and all(inner.opcode is ops.CHECK for inner in effects)


def _packs(op: Op) -> bool:
    """Whether an `or` puts fields side by side. The whole is undefined only if they all are."""
    parts = (operand.op for operand in op.operands if operand.number is None)
    return op.result.type is not BOOL and all(part and part.opcode in _PACKING for part in parts)

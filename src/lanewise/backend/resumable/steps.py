"""Cuts a kernel into steps at every place where lanes may have to let others run.

A step is named after the position, in the kernel's order, of the op that it begins with. It ends by
setting the lane's next step. Branches and loops with no such place in them stay whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.lockstep import mask_source
from lanewise.backend.resumable.state import Slot, State, Status
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import I64
from lanewise.passes.editing import run_all

_PASS_BITS = 40
_MAX_RECOMPUTED_DEPTH = 16


def suspension_points(kernel: Kernel, pollers: list[Op]) -> set[Op]:
    """The ops that block or poll, and the branches and loops around them."""
    points: set[Op] = set()

    def scan(region: Region) -> bool:
        found, current_masks = False, set[Op]()
        for op in region.ops:
            suspends = run_all(scan(inner) for inner in op.regions) or op in pollers
            suspends |= bool(op.opcode.traits & Trait.WAITS_FOR_BLOCK)
            if op.opcode.traits & Trait.WAITS_FOR_LANES:
                suspends = mask_source(op, kernel.warp_size) not in current_masks
            # Lanes that went ahead of a poller must let it catch up before they look who is there.
            suspends |= op.opcode is ops.ACTIVEMASK and bool(pollers)
            if suspends:
                points.add(op)
            if suspends or op.opcode is ops.BREAK_IF:
                current_masks.clear()
            if op.opcode is ops.ACTIVEMASK:
                current_masks.add(op)
            found |= suspends
        return found

    scan(kernel.body)
    return points


class _Pass(NamedTuple):
    loop: Op
    number: Value


class Splitter:
    def __init__(self, kernel: Kernel, state: State, points: set[Op], pollers: list[Op]) -> None:
        self.kernel, self.state, self.points, self.pollers = kernel, state, points, pollers
        self.labels = {op: label for label, op in enumerate(kernel.body.walk())}
        self.steps: dict[int, Region] = {}
        self.builder = Builder()
        self.loops: list[Op] = []
        self.held: dict[Value, Value] = {}
        self.slots: dict[Value, Slot] = {}
        self.makers: dict[Value, tuple[Region, Value]] = {}
        self.depths: dict[Value, int] = {}
        state.order = [state.slot(I64) for _ in range(self.loop_depth(kernel.body))]

    def loop_depth(self, region: Region) -> int:
        cut = (op for op in region.ops if op in self.points)
        depths = (self.loop_depth(x) + (op.opcode is ops.LOOP) for op in cut for x in op.regions)
        return max(depths, default=0)

    def split(self) -> dict[int, Region]:
        self.begin(self.kernel.body.ops[0])
        self.region(self.kernel.body, None)
        self.state.status.set(self.builder, Status.DONE)
        for step in self.steps.values():
            Builder(step).effect(ops.YIELD)
        return self.steps

    # Values

    def slot(self, value: Value) -> Slot:
        if value not in self.slots:
            self.slots[value] = self.state.slot(value.type)
            if value in self.makers:
                step, made = self.makers[value]
                self.slots[value].set(Builder(step), made)
        return self.slots[value]

    def get(self, value: Value) -> Value:
        """Computing a value again from the thread's position keeps what is known of its lanes."""
        if value.number is not None:
            return value
        if value not in self.held:
            if value.op and self.depths.get(value, _MAX_RECOMPUTED_DEPTH) < _MAX_RECOMPUTED_DEPTH:
                self.get_all(value.op.operands)
                self.builder.copy(value.op, self.held)
            else:
                self.held[value] = self.slot(value).get(self.builder)
        return self.held[value]

    def get_all(self, values: Sequence[Value]) -> list[Value]:
        return [self.get(value) for value in values]

    def set_all(self, targets: Sequence[Value], values: Sequence[Value]) -> None:
        for target, value in zip(targets, values, strict=True):
            self.slot(target).set(self.builder, value)

    def note_made(self, values: Sequence[Value]) -> None:
        self.makers.update({value: (self.builder.region, self.held[value]) for value in values})

    # Steps

    def begin(self, first: Op) -> None:
        self.builder.region = self.steps[self.labels[first]] = Region()
        self.held = {}
        if not any(loop in self.pollers for loop in self.loops):
            self.state.progress.set(self.builder, True)

    def passes(self) -> list[_Pass]:
        return [_Pass(loop, self.get(loop.regions[0].arguments[0])) for loop in self.loops]

    def go_to(self, first: Op, passes: list[_Pass]) -> None:
        builder, label = self.builder, self.labels[first]
        self.state.step.set(builder, label)
        if self.pollers:
            looks_around = first.opcode is ops.ACTIVEMASK and first in self.points
            self.state.at_activemask.set(builder, looks_around)
        for depth, slot in enumerate(self.state.order):
            loop, number = passes[depth] if depth < len(passes) else (first, constant(I64, 0))
            number = builder.value(ops.AND, number, constant(I64, (1 << _PASS_BITS) - 1))
            anchor = constant(I64, self.labels[loop] << _PASS_BITS)
            slot.set(builder, builder.value(ops.ADD, number, anchor))

    def resume_at(self, first: Op) -> None:
        self.go_to(first, self.passes())
        self.begin(first)

    def region(self, region: Region, after_owner: Op | None) -> None:
        for op, following in zip(region.ops, region.ops[1:], strict=False):
            self.builder.location = op.location
            if op.opcode is ops.BREAK_IF:
                assert after_owner
                self.break_if(op, following, after_owner)
            elif op not in self.points:
                self.keep_whole(op)
            elif op.opcode is ops.IF:
                self.branch(op, following)
            elif op.opcode is ops.LOOP:
                self.loop(op, following)
            elif op.opcode is ops.ACTIVEMASK:
                if self.labels[op] not in self.steps:
                    self.resume_at(op)
                self.keep_whole(op)
            else:
                self.block(op, following)

    def keep_whole(self, op: Op) -> None:
        inside = op.defined()
        self.get_all([x for inner in op.walk() for x in inner.operands if x not in inside])
        self.builder.copy(op, self.held)
        self.note_made(op.results)
        if op.opcode.pure and not op.opcode.costly:
            variables = (operand for operand in op.operands if operand.number is None)
            depths = (self.depths.get(operand, _MAX_RECOMPUTED_DEPTH) for operand in variables)
            self.depths[op.result] = max(depths, default=0) + 1

    def block(self, op: Op, following: Op) -> None:
        state, operands = self.state, self.get_all(op.operands)
        if op.opcode.traits & Trait.WAITS_FOR_BLOCK:
            status, results = int(Status.AT_BARRIER), [state.votes]
            state.vote.set(self.builder, operands[0] if operands else False)
        else:
            status, _, slots, results = state.meeting(op)
            for slot, operand in zip(slots, operands, strict=True):
                slot.set(self.builder, operand)
        state.status.set(self.builder, status)
        self.resume_at(following)
        for result, slot in zip(op.results, results, strict=False):
            self.held[result] = slot.get(self.builder)
        self.note_made(op.results)

    def branch(self, op: Op, following: Op) -> None:
        condition, passes = self.get(op.operands[0]), self.passes()
        self.go_to(op.regions[1].ops[0], passes)
        with self.builder.when(condition):
            self.go_to(op.regions[0].ops[0], passes)
        for arm in op.regions:
            self.begin(arm.ops[0])
            self.region(arm, None)
            self.set_all(op.results, self.get_all(arm.yielded))
            self.go_to(following, self.passes())
        self.begin(following)

    def loop(self, op: Op, following: Op) -> None:
        body, builder = op.regions[0], self.builder

        def begin_pass(number: Value, carried: list[Value], outer: list[_Pass]) -> None:
            done = builder.value(ops.NOT, builder.value(ops.LT, number, self.get(op.operands[0])))
            self.set_all(body.arguments, [number, *carried])
            self.go_to(body.ops[0], [*outer, _Pass(op, number)])
            with builder.when(done):
                self.set_all(op.results, carried)
                self.go_to(following, outer)

        begin_pass(constant(I64, 0), self.get_all(op.operands[1:]), self.passes())
        self.loops.append(op)
        self.begin(body.ops[0])
        self.region(body, following)
        *outer, (_, number) = self.passes()
        self.loops.pop()
        number = builder.value(ops.ADD, number, constant(I64, 1))
        begin_pass(number, self.get_all(body.yielded), outer)
        self.begin(following)

    def break_if(self, op: Op, following: Op, after_loop: Op) -> None:
        (condition, *results), passes = self.get_all(op.operands), self.passes()
        self.go_to(following, passes)
        with self.builder.when(condition):
            self.set_all(self.loops[-1].results, results)
            self.go_to(after_loop, passes[:-1])
        self.begin(following)

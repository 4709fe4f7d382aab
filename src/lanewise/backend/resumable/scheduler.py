"""The loop that picks and runs steps. It mirrors `ir.interpreter.scheduler`, as IR.

In a round, each warp runs steps until its lanes are blocked or its earliest ones poll. The block
then takes stock: it ends, releases a barrier, or, if nothing moved, lets each warp pass over its
pollers.
"""

from __future__ import annotations

from lanewise.backend.resumable.state import Meeting, State, Status, anyone
from lanewise.ir import ops
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.interpreter.scheduler import DEADLOCK
from lanewise.ir.nodes import FALSE, Kernel, Region, Value, constant
from lanewise.ir.types import I32, I64

_FOREVER = constant(I64, ops.FOREVER)


def schedule(kernel: Kernel, state: State, steps: dict[int, Region]) -> Region:
    scheduler = _Scheduler(kernel, state, steps)
    builder = scheduler.builder
    for slot in state.status, state.step, state.polling, state.at_activemask, *state.order:
        slot.set(builder, 0)
    with builder.inside(loop_region([FALSE])) as one_round:
        impatient = one_round.arguments[1]
        scheduler.run_warp(impatient)
        builder.effect(ops.YIELD, scheduler.take_stock(impatient))
    builder.loop(_FOREVER, [FALSE], one_round)
    builder.effect(ops.YIELD)
    return builder.region


class _Scheduler:
    def __init__(self, kernel: Kernel, state: State, steps: dict[int, Region]) -> None:
        self.state, self.steps = state, steps
        self.builder = Builder()
        self.all_lanes = constant(I64, (1 << kernel.warp_size) - 1)

    def both(self, *conditions: Value) -> Value:
        return self.builder.all(conditions)

    def no(self, condition: Value) -> Value:
        return self.builder.value(ops.NOT, condition)

    def has(self, status: int) -> Value:
        return self.state.status.equals(self.builder, status)

    def can_run(self) -> Value:
        return self.both(self.has(Status.FREE), self.no(self.state.polling.get(self.builder)))

    def nobody_in_block(self, condition: Value) -> Value:
        count = self.builder.value(ops.BARRIER_COUNT, condition)
        return self.builder.value(ops.EQ, count, constant(I32, 0))

    def run_warp(self, impatient: Value) -> None:
        builder, state = self.builder, self.state
        state.progress.set(builder, False)
        could_go_unseen = self.both(self.can_run(), self.no(state.at_activemask.get(builder)))
        unseen = self.both(impatient, self.no(self.nobody_in_block(could_go_unseen)))
        one_step = self.both(impatient, anyone(builder, self.can_run()))
        one_step = builder.value(ops.OR, one_step, unseen)
        with builder.when(self.no(one_step)):
            state.polling.set(builder, False)
        with builder.inside(loop_region([])) as body:
            held_back = self.both(unseen, state.at_activemask.get(builder))
            free = self.both(self.can_run(), self.no(held_back))
            builder.effect(ops.BREAK_IF, self.no(anyone(builder, free)))
            self.run_earliest(free)
            for meeting in state.meetings.values():
                self.complete(meeting)
            polls = anyone(builder, state.polling.get(builder))
            builder.effect(ops.BREAK_IF, builder.value(ops.OR, one_step, polls))
            builder.effect(ops.YIELD)
        builder.loop(_FOREVER, [], body)

    def run_earliest(self, chosen: Value) -> None:
        builder = self.builder
        for slot in *self.state.order, self.state.step:
            key, last = slot.get(builder), constant(slot.type, slot.type.highest)
            offered = builder.value(ops.SELECT, chosen, key, last)
            least = builder.value(
                ops.REDUCE, builder.value(ops.ACTIVEMASK), offered, attribute="min"
            )
            chosen = self.both(chosen, builder.value(ops.EQ, key, least))
        with builder.when(chosen):
            for label, step in self.steps.items():
                is_next = builder.value(ops.EQ, least, constant(I32, label))
                builder.branch(is_next, step, builder.yielding())

    def complete(self, meeting: Meeting) -> None:
        """Runs a kind of warp operation in the lanes whose live partners have all come."""
        builder, example = self.builder, meeting.example
        live = builder.value(
            ops.BALLOT, builder.value(ops.ACTIVEMASK), self.no(self.has(Status.DONE))
        )
        with builder.when(self.has(meeting.status)):
            mask, *operands = (slot.get(builder) for slot in meeting.operands)
            mask = builder.value(ops.AND, mask, self.all_lanes)
            peers = builder.value(ops.MATCH, builder.value(ops.ACTIVEMASK), mask)
            needed = builder.value(ops.AND, mask, live)
            with builder.when(builder.value(ops.EQ, builder.value(ops.AND, needed, peers), needed)):
                types = [slot.type for slot in meeting.results]
                done = builder.append(example.opcode, [needed, *operands], types, example.attribute)
                for slot, result in zip(meeting.results, done.results, strict=True):
                    slot.set(builder, result)
                self.state.status.set(builder, Status.FREE)

    def take_stock(self, impatient: Value) -> Value:
        """Gives whether nothing moved in this round."""
        builder, state = self.builder, self.state
        live, at_barrier = self.no(self.has(Status.DONE)), self.has(Status.AT_BARRIER)
        builder.effect(ops.BREAK_IF, self.nobody_in_block(live), impatient)
        all_arrived = self.nobody_in_block(self.both(live, self.no(at_barrier)))
        votes = builder.value(ops.BARRIER_COUNT, self.both(at_barrier, state.vote.get(builder)))
        still = self.both(self.no(all_arrived), self.nobody_in_block(state.progress.get(builder)))
        deadlocked = self.both(still, self.nobody_in_block(self.has(Status.FREE)))
        for meeting in state.meetings.values():
            with builder.when(self.both(deadlocked, self.has(meeting.status))):
                builder.location = meeting.example.location
                builder.effect(ops.TRAP, attribute=DEADLOCK)
        with builder.when(self.both(all_arrived, at_barrier)):
            state.votes.set(builder, votes)
            state.status.set(builder, Status.FREE)
        with builder.when(self.no(still)):
            state.polling.set(builder, False)
        return still

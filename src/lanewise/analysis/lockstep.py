"""Whether a kernel keeps its meaning when lanes always wait for each other at every merge.

Lockstep differs from the interpreter only where some lanes block while others, whom the control
flow has kept away, would have run on. So the question for each blocking op is what those others
could still do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from lanewise.analysis.aliasing import Aliasing
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops, polling
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.ops import EFFECTS, Trait


class Obstacle(NamedTuple):
    op: Op
    reason: str


class _Level(NamedTuple):
    """An `if` or `loop` around the op in question."""

    op: Op
    region: Region
    later: set[ops.Opcode]
    """What may run after the construct has ended."""


def obstacle_to_lockstep(kernel: Kernel, uniformity: Uniformity) -> Obstacle | None:
    return next(obstacles(kernel, uniformity, uniformity.splits_block), None)


def obstacles(
    kernel: Kernel, uniformity: Uniformity, splits_barrier: Callable[[Op], bool]
) -> Iterator[Obstacle]:
    """`splits_barrier` picks the constructs that part threads which must reach a barrier as one."""
    splits_barrier, splits_warp = cache(splits_barrier), cache(uniformity.splits_warp)
    for op, levels in _blocking_ops(kernel.body, [], set()):
        if op.opcode.traits & Trait.WAITS_FOR_BLOCK:
            split = (level for level in levels if splits_barrier(level.op))
            if any(map(_hinders_barrier, split)):
                yield Obstacle(op, "not every thread of the block is sure to reach this barrier")
        else:
            since = _since_mask(op, levels, kernel.warp_size)
            split = (level for level in since if splits_warp(level.op))
            if any(_hinders_warp_operation(op, level) for level in split):
                yield Obstacle(op, "this operation's mask may name lanes that are elsewhere")
    # Threads that pass a barrier together in each pass do not wait for each other by polling.
    spinning = (loop for loop in polling_loops(kernel) if not loop.has(Trait.WAITS_FOR_BLOCK))
    yield from (Obstacle(loop, "this loop may wait for another thread") for loop in spinning)


def _opcodes(within: Op | Region) -> set[ops.Opcode]:
    return {op.opcode for op in within.walk()}


def _blocking_ops(
    region: Region, levels: list[_Level], later: set[ops.Opcode]
) -> Iterator[tuple[Op, list[_Level]]]:
    for op in reversed(region.ops):
        if op.opcode.traits & (Trait.WAITS_FOR_BLOCK | Trait.WAITS_FOR_LANES):
            yield op, levels
        own = _opcodes(op)
        for inner in op.regions if any(code.traits & Trait.CONVERGENT for code in own) else ():
            after = later | own if op.opcode is ops.LOOP else later
            yield from _blocking_ops(inner, [*levels, _Level(op, inner, later)], after)
        later = later | own


def _other_arm(level: _Level) -> set[ops.Opcode]:
    return set().union(*(_opcodes(arm) for arm in level.op.regions if arm is not level.region))


def _hinders_barrier(level: _Level) -> bool:
    """An early return is harmless: the arm without the barrier can run first, and end."""
    waits = any(code.traits & Trait.WAITS_FOR_BLOCK for code in _other_arm(level))
    return waits or any(code.traits & EFFECTS for code in level.later)


def _hinders_warp_operation(op: Op, level: _Level) -> bool:
    """Absent lanes that go on to no warp operation either exit, or make the mask invalid."""
    matters = Trait.CONVERGENT | (Trait.WRITES if op.opcode.traits & Trait.ORDERS else 0)
    absent = level.later | _other_arm(level)
    return any(code.traits & matters and not code.traits & Trait.WAITS_FOR_BLOCK for code in absent)


def mask_source(op: Op, warp_size: int) -> Op | None:
    """The op that made a warp operation's mask, past casts that keep every lane's bit."""
    source = op.operands[0].op
    while source and source.opcode in (ops.SEXT, ops.ZEXT, ops.TRUNC):
        if min(source.result.type.bits, source.operands[0].type.bits) < warp_size:
            return None
        source = source.operands[0].op
    return source


def _since_mask(op: Op, levels: list[_Level], warp_size: int) -> list[_Level]:
    """The constructs that may have sent away a lane in the mask."""
    source = mask_source(op, warp_size)
    if source is None or source.opcode not in (ops.ACTIVEMASK, ops.BALLOT, ops.MATCH):
        return levels
    since = levels
    for depth, level in enumerate(levels):
        if source in level.region.ops:
            rest = level.region.ops[level.region.ops.index(source) :]
            user = levels[depth + 1].op if depth + 1 < len(levels) else op
            left = any(between.opcode is ops.BREAK_IF for between in rest[: rest.index(user)])
            if left:
                return levels[depth:]
            since = levels[depth + 1 :]
    if since and source.opcode is ops.BALLOT:
        branch, arm, _ = since[0]
        if branch.operands[0] is source.operands[1] and arm is branch.regions[0]:
            return since[1:]
    return since


def polling_loops(kernel: Kernel) -> list[Op]:
    """The loops that may read the same places again and again until another thread writes there."""
    candidates = [op for op in kernel.body.walk() if op.opcode is ops.LOOP and polling.watched(op)]
    aliasing = Aliasing(kernel) if candidates else None
    return [loop for loop in candidates if aliasing and _may_poll(loop, kernel, aliasing)]


def _may_poll(loop: Op, kernel: Kernel, aliasing: Aliasing) -> bool:
    body = loop.regions[0]
    addresses = [value.op.operands[0] for value in polling.watched(loop) if value.op]
    for address in addresses:
        if address.type.name != "local" and aliasing.may_write(kernel.body.ops, address):
            moving = polling.sources(loop, [address])
            pairs = zip(body.arguments[1:], body.yielded, strict=True)
            if _may_stay({old: new for old, new in pairs if old in moving}):
                return True
    return False


def _may_stay(updates: dict[Value, Value]) -> bool:
    """Whether one path through a pass leaves all these carried values as they were."""
    updates = {old: new for old, new in updates.items() if not _may_add_nothing(old, new)}
    choice = next((new.op for new in updates.values()), None)
    if choice is None or choice.opcode not in (ops.IF, ops.SELECT):
        return not updates

    def chosen(value: Value, arm: int) -> Value:
        op = value.op
        if op is None or op.opcode is not choice.opcode or op.operands[0] is not choice.operands[0]:
            return value
        return (
            op.regions[arm].yielded[op.results.index(value)] if op.regions else op.operands[arm + 1]
        )

    return any(_may_stay({old: chosen(new, arm) for old, new in updates.items()}) for arm in (0, 1))


def _may_add_nothing(old: Value, new: Value) -> bool:
    operands = new.made_by(ops.ADD) or new.made_by(ops.SUB)
    return new is old or (old in operands and all(x.number is None for x in operands))

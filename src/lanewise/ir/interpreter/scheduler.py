"""Which lanes run together, and when.

Each lane has a position in the kernel's execution, and positions are ordered: the first arm of an
`if` before the second, each pass of a loop before the next. A warp always advances the lanes at the
earliest position, so lanes that split wait for each other wherever the source brings them together
again. There are two exceptions, both where that waiting could never end:

- Lanes blocked at a barrier or a warp operation are passed over until it completes.
- When nothing in the block moves but lanes that poll, each warp passes over those for one op. Only
  `activemask` could tell, so lanes stay before one for as long as any others can go on instead.

Blocks run one after another, in order.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from lanewise.errors import Dim3, KernelError
from lanewise.ir import ops, polling
from lanewise.ir.interpreter.memory import Memory
from lanewise.ir.interpreter.warp import Lanes, Launch, Warp
from lanewise.ir.nodes import Kernel, Op, coordinates
from lanewise.ir.ops import Trait

Position = tuple[int, ...]
"""An op's index in its region; within an op, followed by the arm or pass and a position there."""

DEADLOCK = "deadlock: a warp operation's mask names lanes that wait somewhere else"


def interpret(kernel: Kernel, grid: Dim3, parameters: Sequence[Any], shared_bytes: int = 0) -> None:
    """Runs a launch. Each pointer parameter is a NumPy array, and each other one a number."""
    launch = Launch(kernel, grid, parameters, shared_bytes, Memory())
    for number in range(math.prod(grid)):
        block = coordinates(number, grid)
        _run_block([_WarpScheduler(Warp(launch, block, n)) for n in range(kernel.warps)])


def _run_block(warps: list[_WarpScheduler]) -> None:
    impatient = False
    while warps := [warp for warp in warps if warp.positions]:
        if not impatient:
            progress = [warp.run() for warp in warps]
        elif any(warp.free(unseen=True) for warp in warps):
            progress = [warp.pass_over_pollers(unseen=True) for warp in warps]
        else:
            progress = [warp.pass_over_pollers() if warp.free() else warp.run() for warp in warps]
        impatient = not (_release_barrier(warps) or any(progress))
        if not impatient:
            for warp in warps:
                warp.polling.clear()
        elif all(warp.blocked.keys() == warp.positions.keys() for warp in warps):
            stuck, lane, op = next(
                (warp.warp, lane, op)
                for warp in warps
                for lane, op in warp.blocked.items()
                if op.opcode.traits & Trait.WAITS_FOR_LANES
            )
            raise KernelError.in_thread(DEADLOCK, op.location, stuck.block, stuck.thread(lane))


def _release_barrier(warps: list[_WarpScheduler]) -> bool:
    """Lets the block go on if every live thread has reached a barrier, whichever one."""
    arrived = [(warp, lane, warp.blocked.get(lane)) for warp in warps for lane in warp.positions]
    if not all(op and op.opcode.traits & Trait.WAITS_FOR_BLOCK for _, _, op in arrived):
        return False
    counting = [(warp.warp, lane, op) for warp, lane, op in arrived if op and op.results]
    count = sum(int(warp[op.operands[0]][lane]) for warp, lane, op in counting)
    for values, lane, op in counting:
        values.assign(op.results, [count], [lane])
    for warp in warps:
        warp.unblock(list(warp.blocked))
    return True


class _WarpScheduler:
    def __init__(self, warp: Warp) -> None:
        self.warp = warp
        self.kernel = warp.launch.kernel
        lanes = range(int((warp.threads < self.kernel.threads).sum()))
        self.positions: dict[int, Position] = dict.fromkeys(lanes, (0,))
        """Of the live lanes."""
        self.blocked: dict[int, Op] = {}
        self.polling: set[int] = set()
        self.watched = cache(polling.watched)
        self.this_pass: dict[tuple[Op, int], list[bytes]] = defaultdict(list)
        self.last_pass: dict[tuple[Op, int], tuple[object, int]] = {}
        self.progress = False

    def run(self) -> bool:
        """Runs until every lane is blocked or the earliest ones poll. True if anything moved."""
        self.progress = False
        self.polling.clear()
        while not self.polling and (free := self.free()):
            self.step(free)
        return self.progress

    def pass_over_pollers(self, unseen: bool = False) -> bool:
        self.progress = False
        if free := self.free(unseen):
            self.step(free)
        return self.progress

    def free(self, unseen: bool = False) -> dict[int, Position]:
        """The lanes that can run; with `unseen`, only those that are not at an `activemask`."""
        stuck = self.polling.union(self.blocked)
        return {
            lane: at
            for lane, at in self.positions.items()
            if lane not in stuck and not (unseen and self.path_to(at)[-1].opcode is ops.ACTIVEMASK)
        }

    def step(self, free: dict[int, Position]) -> None:
        """Runs one op in the earliest of these lanes."""
        position = min(free.values())
        lanes = [lane for lane, at in free.items() if at == position]
        *outer, op = self.path_to(position)
        watching = [loop for loop in outer if loop.opcode is ops.LOOP and self.watched(loop)]
        self.progress |= not watching
        if op.opcode.traits & Trait.CONTROL:
            self.control(op, outer, position, lanes)
        elif op.opcode.traits & (Trait.WAITS_FOR_LANES | Trait.WAITS_FOR_BLOCK):
            self.blocked.update(dict.fromkeys(lanes, op))
        else:
            self.warp.execute(op, lanes)
            self.move(lanes, _next(position))
            for loop in watching:
                for read in self.watched(loop).intersection(op.results):
                    for lane in lanes:
                        self.this_pass[loop, lane].append(self.warp[read][lane].tobytes())
        self.complete_warp_operations()

    def path_to(self, position: Position) -> list[Op]:
        path = [self.kernel.body.ops[position[0]]]
        for choice, index in zip(position[1::2], position[2::2], strict=True):
            path.append(path[-1].regions[choice if path[-1].opcode is ops.IF else 0].ops[index])
        return path

    def move(self, lanes: Lanes, position: Position) -> None:
        self.positions.update(dict.fromkeys(lanes, position))

    def unblock(self, lanes: Lanes) -> None:
        for lane in lanes:
            del self.blocked[lane]
            self.positions[lane] = _next(self.positions[lane])

    def control(self, op: Op, outer: list[Op], position: Position, lanes: Lanes) -> None:
        operands = [self.warp[operand] for operand in op.operands]
        if op.opcode is ops.IF:
            for lane in lanes:
                self.positions[lane] = (*position, 0 if operands[0][lane] else 1, 0)
        elif op.opcode is ops.LOOP:
            for lane in lanes:
                self.last_pass.pop((op, lane), None)
            self.begin_pass(op, position, 0, operands[1:], lanes)
        elif op.opcode is ops.BREAK_IF:
            self.move(lanes, _next(position))
            self.leave(outer[-1], position[:-2], operands[1:], [n for n in lanes if operands[0][n]])
        elif not outer:
            for lane in lanes:
                del self.positions[lane]
        elif outer[-1].opcode is ops.IF:
            self.leave(outer[-1], position[:-2], operands, lanes)
        else:
            self.begin_pass(outer[-1], position[:-2], position[-2] + 1, operands, lanes)
            if self.watched(outer[-1]):
                self.notice_polling(outer[-1], lanes)

    def leave(self, op: Op, position: Position, results: list[Any], lanes: Lanes) -> None:
        self.warp.assign(op.results, results, lanes)
        self.move(lanes, _next(position))

    def begin_pass(
        self, loop: Op, position: Position, number: int, carried: list[Any], lanes: Lanes
    ) -> None:
        self.warp.assign(loop.regions[0].arguments, [number, *carried], lanes)
        self.move(lanes, (*position, number, 0))
        count = self.warp[loop.operands[0]]
        self.leave(loop, position, carried, [lane for lane in lanes if number >= count[lane]])

    def notice_polling(self, loop: Op, lanes: Lanes) -> None:
        carried = [value for value in loop.regions[0].arguments if value in self.watched(loop)]
        for lane in lanes:
            reads = self.this_pass.pop((loop, lane), [])
            seen = lanes, reads, [self.warp[value][lane].tobytes() for value in carried]
            before, repeats = self.last_pass.get((loop, lane), (None, 0))
            self.last_pass[loop, lane] = seen, repeats + 1 if seen == before else 0
        if min(self.last_pass[loop, lane][1] for lane in lanes) >= polling.patience(loop):
            self.polling.update(lanes)
        else:
            self.progress = True

    def complete_warp_operations(self) -> None:
        """Lanes meet if they wait at the same kind of op with the same mask, wherever it stands."""
        meetings: dict[tuple[Any, ...], dict[int, Op]] = defaultdict(dict)
        for lane, op in self.blocked.items():
            if op.opcode.traits & Trait.WAITS_FOR_LANES:
                mask = int(self.warp[op.operands[0]][lane]) % 2**self.warp.size
                types = tuple(operand.type for operand in op.operands)
                meetings[mask, op.opcode, op.attribute, types][lane] = op
        for (mask, *_), callers in meetings.items():
            named = [lane for lane in self.positions if mask >> lane & 1]
            if callers.keys() >= set(named):
                self.warp.exchange(callers, named)
                self.unblock(list(callers))


def _next(position: Position) -> Position:
    return (*position[:-1], position[-1] + 1)

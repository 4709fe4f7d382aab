"""What each op other than control flow does to the lanes of one warp."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.errors import Dim3, KernelError
from lanewise.ir import ops
from lanewise.ir.arithmetic import Array
from lanewise.ir.interpreter.memory import Memory
from lanewise.ir.nodes import Kernel, Op, Value, coordinates
from lanewise.ir.types import CONSTANT, I64, LOCAL

Lanes = Sequence[int]


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    grid: Dim3
    parameters: Sequence[Any]
    shared_bytes: int
    memory: Memory


def mask_of(lanes: Lanes) -> int:
    return I64.wrap(sum(1 << lane for lane in lanes))


class Warp:
    def __init__(self, launch: Launch, block: Dim3, number: int) -> None:
        self.launch = launch
        self.block = block
        self.size = launch.kernel.warp_size
        self.threads = number * self.size + np.arange(self.size)
        self._values: dict[Value, Array] = {}

    def __getitem__(self, value: Value) -> Array:
        if value not in self._values:
            self._values[value] = np.full(self.size, value.number or 0, value.type.dtype)
        return self._values[value]

    def assign(self, values: Sequence[Value], contents: Sequence[Any], lanes: Lanes) -> None:
        for value, content in zip(values, contents, strict=True):
            updated = self[value].copy()
            updated[lanes] = content[lanes] if isinstance(content, np.ndarray) else content
            self._values[value] = updated

    def execute(self, op: Op, lanes: Lanes) -> None:
        operands = [self[operand] for operand in op.operands]
        if op.opcode.evaluate is not None:
            result = op.opcode.apply(op.result.type, op.attribute, *operands)
        elif op.opcode.pure:
            result = self._leaf(op)
        elif op.opcode is ops.ACTIVEMASK:
            result = np.full(self.size, mask_of(lanes))
        else:
            result = np.zeros(self.size, op.result.type.dtype if op.results else bool)
            for lane in lanes:
                own = [operand[lane : lane + 1] for operand in operands]
                result[lane : lane + 1] = self._in_one_lane(op, lane, own)
        self.assign(op.results, [result] * len(op.results), lanes)

    def _leaf(self, op: Op) -> Any:
        launch = self.launch
        match op.opcode:
            case ops.THREAD_IDX:
                return coordinates(self.threads, launch.kernel.block)[op.attribute]
            case ops.BLOCK_IDX:
                return self.block[op.attribute]
            case ops.BLOCK_DIM:
                return launch.kernel.block[op.attribute]
            case ops.GRID_DIM:
                return launch.grid[op.attribute]
            case ops.LANE_ID:
                return np.arange(self.size)
            case ops.WARP_ID:
                return self.threads // self.size
            case ops.DYNAMIC_SHARED_SIZE:
                return launch.shared_bytes
            case ops.PARAM:
                given = launch.parameters[op.attribute.position]
                if op.result.type.kind == "pointer":
                    return launch.memory.of_array(given)
                return np.full(self.size, given).astype(op.result.type.dtype)
        space, (_, _, size, data) = op.result.type, op.attribute
        if size is None:
            return launch.memory.allocate(self.block, launch.shared_bytes, None)
        owners = [
            (op.attribute, space is CONSTANT or self.block, space is LOCAL and int(thread))
            for thread in self.threads
        ]
        return np.array([launch.memory.allocate(owner, size, data) for owner in owners])

    def _in_one_lane(self, op: Op, lane: int, operands: list[Array]) -> Any:
        memory = self.launch.memory
        match op.opcode:
            case ops.LOAD:
                return memory.cell(operands[0][0], op.result.type)
            case ops.STORE:
                memory.cell(operands[0][0], op.operands[1].type)[:] = operands[1]
            case ops.ATOMIC:
                cell = memory.cell(operands[0][0], op.result.type)
                old, update = cell.copy(), ops.ATOMIC_UPDATES[op.attribute]
                with np.errstate(all="ignore"):
                    cell[:] = update(old, *operands[1:]).astype(cell.dtype)
                return old
            case ops.CHECK:
                index, extent = (operand.item() for operand in operands)
                if not 0 <= index < extent:
                    where = op.location, self.block, self.thread(lane)
                    raise KernelError.out_of_bounds(op.attribute, index, extent, *where)
            case ops.TRAP:
                raise KernelError.in_thread(
                    op.attribute, op.location, self.block, self.thread(lane)
                )
            case ops.PRINT:
                print(ops.printed(op.attribute, [operand.item() for operand in operands]), end="")
        return False

    def thread(self, lane: int) -> Any:
        return coordinates(int(self.threads[lane]), self.launch.kernel.block)

    def exchange(self, callers: dict[int, Op], named: Lanes) -> None:
        """Completes a warp operation whose callers, lane by lane, may stand at different ops."""
        op = next(iter(callers.values()))
        if not op.results:
            return
        operands = [np.zeros(self.size, operand.type.dtype) for operand in op.operands]
        for lane, own in callers.items():
            for operand, value in zip(operands, own.operands, strict=True):
                operand[lane] = self[value][lane]
        result = self._exchanged(op, operands, named)
        for lane, own in callers.items():
            self.assign(own.results, [result], [lane])

    def _exchanged(self, op: Op, operands: list[Array], named: Lanes) -> Any:
        offered, takes_part = operands[1], np.isin(np.arange(self.size), named)
        match op.opcode:
            case ops.BALLOT:
                return mask_of([lane for lane in named if offered[lane]])
            case ops.MATCH:
                return np.array([mask_of([n for n in named if offered[n] == x]) for x in offered])
            case ops.SHUFFLE:
                source = ops.source_lanes(op.attribute, operands[2], self.size)
                return np.where(takes_part, offered, 0)[source]
        partial = np.where(takes_part, offered, ops.identity(op.attribute, op.result.type))
        while partial.size > 1:
            partial = ops.REDUCTIONS[op.attribute].apply(
                op.result.type, None, *np.split(partial, 2)
            )
        return partial[0]

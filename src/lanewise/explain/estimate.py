"""A profile from the IR alone, for when there is no launch to count.

One block in the middle of the grid goes through each op once. A lane carries the number of times
that it would really come by. Memory holds random numbers, and a loop stands for all of its passes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.analysis.uniformity import thread_index
from lanewise.backend.gpu.code import WIDEST_ACCESS
from lanewise.errors import Dim3
from lanewise.explain.profile import Profile, Sample
from lanewise.explain.requests import Requests
from lanewise.ir import ops
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.types import CONSTANT, F64, LOCAL, SHARED, Type
from lanewise.runtime.gpu_weights import Cost

_UNKNOWN_PASSES, _MOST_PASSES = 16, 256
_UNTAKEN = 0.02
"""How often an arm runs that no lane of this block takes."""
_MATH_INSTRUCTIONS = 25
_FREE = (ops.COPY, ops.BITCAST, ops.TRUNC, ops.YIELD, ops.CHECK)
_BY_SPACE = {SHARED: Cost.SHARED, LOCAL: Cost.LOCAL, CONSTANT: Cost.CONSTANT}


def cost_of(op: Op) -> Cost:
    """That of the instruction which the op becomes."""
    if op.opcode in _FREE or (op.opcode.pure and not op.operands):
        return Cost.FREE
    if op.opcode in ops.ACCESSES:
        return _BY_SPACE.get(op.operands[0].type, Cost.GLOBAL)
    type = op.operands[-1].type if op.operands and op.opcode.pure else None
    if type is None or op.opcode is ops.SELECT:
        return Cost.SIMPLE
    if op.opcode in ops.DIVISIONS:
        if op.operands[1].number is not None:
            return Cost.CONSTANT_DIVISION
        return Cost.WIDE_DIVISION if type.bits == 64 else Cost.DIVISION
    if op.opcode in (ops.FDIV, ops.SQRT):
        return Cost.FLOAT64_DIVISION if type is F64 else Cost.FLOAT_DIVISION
    return Cost.FLOAT64 if type is F64 else Cost.WIDE_INTEGER if type.bits == 64 else Cost.SIMPLE


class Estimate:
    def __init__(self, kernel: Kernel, grid: Dim3, parameters: Sequence[Any]) -> None:
        self._kernel, self._grid, self._parameters = kernel, grid, parameters
        self._threads = np.arange(kernel.warps * kernel.warp_size).reshape(-1, kernel.warp_size)
        self._values: dict[Value, Array] = {}
        self._samples: list[Sample] = []
        self.work: dict[Op, float] = {}
        self.passes: dict[Op, int] = {}
        """The most that any lane makes, for each loop that has a count."""
        self._region(kernel.body, (self._threads < kernel.threads).astype(float))
        self.profile = Profile(self._samples)

    def share(self, some: Sequence[Op]) -> float:
        return sum(self.work[op] for op in some) / (self.profile.work or 1)

    def _read(self, value: Value) -> Array:
        if value in self._values:
            return self._values[value]
        return np.full(self._threads.shape, value.number or 0, value.type.dtype)

    def _bind(self, values: Sequence[Value], arrays: Sequence[Any]) -> None:
        for value, array in zip(values, arrays, strict=True):
            shape = self._threads.shape
            self._values[value] = np.broadcast_to(array, shape).astype(value.type.dtype)

    def _region(self, region: Region, times: Array) -> list[Array]:
        wide: dict[object, list[Op]] = {}
        for op in region.ops:
            self.work[op] = 0
            if op.opcode in ops.ACCESSES and op.operands[0].type not in (LOCAL, CONSTANT):
                # Neighbours become one access.
                chunks = (self._read(op.operands[0]) // WIDEST_ACCESS).tobytes()
                wide.setdefault(op if op.opcode is ops.ATOMIC else (op.opcode, chunks), []).append(
                    op
                )
            else:
                self._record(op, times)
            if op.opcode is ops.IF:
                self._branch(op, times)
            elif op.opcode is ops.LOOP:
                self._loop(op, times)
            elif op.results:
                self._bind(op.results, [self._result(op, x.type) for x in op.results])
        for group in wide.values():
            self._record(group[0], times, self._requests(group, times))
        return [self._read(value) for value in region.yielded]

    def _branch(self, op: Op, times: Array) -> None:
        holds = self._read(op.operands[0])
        arms = [
            self._region(arm, times * (lanes if (times * lanes).any() else _UNTAKEN))
            for arm, lanes in zip(op.regions, (holds, ~holds), strict=True)
        ]
        self._bind(op.results, [np.where(holds, *pair) for pair in zip(*arms, strict=True)])

    def _loop(self, op: Op, times: Array) -> None:
        count, *initial = map(self._read, op.operands)
        passes: Any = _UNKNOWN_PASSES
        if op.operands[0].number != ops.FOREVER:
            self.passes[op], passes = int(count.max()), np.clip(count, 1, _MOST_PASSES)
        self._bind(op.regions[0].arguments, [0, *initial])
        self._bind(op.results, self._region(op.regions[0], times * passes))

    def _result(self, op: Op, type: Type) -> Any:
        kernel, attribute = self._kernel, op.attribute
        if op.opcode in (ops.FMA, ops.MATH):
            # These are slow to evaluate, and any other random number serves.
            return self._read(op.operands[0])
        if op.opcode.evaluate:
            operands = (self._read(x).ravel() for x in op.operands)
            return op.opcode.apply(type, attribute, *operands).reshape(self._threads.shape)
        match op.opcode:
            case ops.THREAD_IDX:
                return thread_index(self._threads, kernel)[attribute]
            case ops.BLOCK_IDX:
                return (self._grid[attribute] - 1) // 2
            case ops.BLOCK_DIM:
                return kernel.block[attribute]
            case ops.GRID_DIM:
                return self._grid[attribute]
            case ops.LANE_ID:
                return self._threads % kernel.warp_size
            case ops.WARP_ID:
                return self._threads // kernel.warp_size
            case ops.PARAM if type.kind != "pointer":
                return self._parameters[attribute.position]
            case ops.PARAM | ops.ALLOC:
                return attribute[0] + 2 << 40
            case ops.LOAD:
                return _scrambled(self._read(op.operands[0]), type)
            case ops.SHUFFLE | ops.REDUCE:
                return self._read(op.operands[1])
            case ops.ACTIVEMASK | ops.BALLOT:
                return -1
            case ops.ATOMIC:
                return self._threads
        return 0

    def _requests(self, group: list[Op], times: Array) -> Requests:
        first = group[0]
        starts = {int(self._read(op.operands[0]).flat[0]) for op in group}
        width = min(WIDEST_ACCESS, len(starts) * first.moved.type.size)
        addresses = np.ma.masked_array(self._read(first.operands[0]), times == 0)
        space = "shared" if first.operands[0].type is SHARED else "global"
        return Requests(space, width, addresses[times.any(axis=1)], first.opcode is ops.ATOMIC)

    def _record(self, op: Op, times: Array, requests: Requests | None = None) -> None:
        cost = cost_of(op)
        if cost is not Cost.FREE:
            runs, lanes = float(times.max(axis=1).sum()), float(times.sum())
            instructions = _MATH_INSTRUCTIONS if op.opcode is ops.MATH else 1
            self.work[op] = cost.weight * (
                lanes if op.opcode is ops.ATOMIC else runs * instructions
            )
            active = lanes / runs / self._kernel.warp_size
            self._samples.append(Sample(op.location, cost, runs, active, self.work[op], requests))


def _scrambled(addresses: Array, type: Type) -> Array:
    """What memory holds: an integer below 2^20, or a float between -1 and 1."""
    mixed = addresses.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits: Array = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(44)
    return bits / 2**19 - 1 if type.kind == "float" else bits

"""Blocks of launches that have been seen, on which guesses about later ones are tried.

Nothing here bears on what a kernel computes: each guess is tested again by every block that runs.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lanewise.errors import Dim3
from lanewise.ir import ops
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Kernel, Op, Value, coordinates

BLOCKS_PER_LAUNCH = 64

_OF_LAUNCH = (ops.PARAM, ops.BLOCK_IDX, ops.GRID_DIM, ops.DYNAMIC_SHARED_SIZE)


class Launch(NamedTuple):
    parameters: bytes
    """A 64-bit word for each."""
    grid: Dim3
    shared_bytes: int


def is_computable(op: Op) -> bool:
    """Whether the op's result is known for a sample, if its operands are."""
    return op.opcode in _OF_LAUNCH or (op.opcode.evaluate is not None and op.opcode is not ops.MATH)


class Samples:
    """A set of samples is an integer with a bit for each."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self.launches = launches
        self._blocks = [_some_blocks(math.prod(launch.grid)) for launch in launches]
        self._known: dict[Value, Array | None] = {}
        self._of_each_launch = []
        self.count = 0
        for blocks in self._blocks:
            self._of_each_launch.append((1 << len(blocks)) - 1 << self.count)
            self.count += len(blocks)
        self.all = (1 << self.count) - 1

    def share(self, part: int, whole: int) -> float:
        """In the launch where it is least."""
        return min(
            (part & own).bit_count() / max((whole & own).bit_count(), 1)
            for own in self._of_each_launch
        )

    def where(self, truths: Array) -> int:
        return int.from_bytes(np.packbits(truths, bitorder="little").tobytes(), "little")

    def __getitem__(self, value: Value) -> Array | None:
        """The value in each sample, unless it depends on more than the block and the launch."""
        return evaluate(value, self._given, self._known, self.count)

    def _given(self, value: Value) -> Array | None:
        pairs = zip(self.launches, self._blocks, strict=True)
        parts = [x for pair in pairs if (x := of_launch(value, *pair)) is not None]
        return np.concatenate(parts) if parts else None


def _some_blocks(count: int) -> Array:
    """Evenly spaced blocks could all lie on one edge of the grid."""
    return np.array(random.Random(0).sample(range(count), min(count, BLOCKS_PER_LAUNCH)))


def of_launch(value: Value, launch: Launch, blocks: Array) -> Array | None:
    if (op := value.op) is None:
        return None
    match op.opcode:
        case ops.BLOCK_IDX:
            return np.asarray(coordinates(blocks, launch.grid)[op.attribute])
        case ops.PARAM:
            dtype, offset = op.result.type.dtype, 8 * op.attribute.position
            return np.frombuffer(launch.parameters, dtype, 1, offset).repeat(len(blocks))
        case ops.GRID_DIM:
            return np.full(len(blocks), launch.grid[op.attribute])
        case ops.DYNAMIC_SHARED_SIZE:
            return np.full(len(blocks), launch.shared_bytes)
    return None


def of_thread(value: Value, kernel: Kernel) -> Array | None:
    """In each thread of a block."""
    op, threads = value.op, np.arange(kernel.threads)
    match op and op.opcode:
        case ops.THREAD_IDX if op:
            return np.asarray(coordinates(threads, kernel.block)[op.attribute])
        case ops.LANE_ID:
            return threads % kernel.warp_size
        case ops.WARP_ID:
            return threads // kernel.warp_size
    return None


def evaluate(
    value: Value,
    given: Callable[[Value], Array | None],
    known: dict[Value, Array | None],
    count: int,
) -> Array | None:
    """Works a value out in `count` places at once, from the values that are given there."""
    if value not in known:
        op, numbers = value.op, None
        if value.number is not None:
            numbers = np.full(count, value.number)
        elif op is None or not op.operands:
            numbers = given(value)
        elif is_computable(op):
            found = (evaluate(operand, given, known, count) for operand in op.operands)
            operands = [x for x in found if x is not None]
            if len(operands) == len(op.operands):
                numbers = op.opcode.apply(value.type, op.attribute, *operands)
        known[value] = None if numbers is None else numbers.astype(value.type.dtype, copy=False)
    return known[value]

"""Blocks of launches that have been seen, on which guesses about later ones are tried.

Nothing here bears on what a kernel computes: each guess is tested again by every block that runs.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise.errors import Dim3
from lanewise.ir import ops
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Op, Value, coordinates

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

    def typical(self, value: Value) -> float | None:
        numbers = self[value]
        return None if numbers is None else float(numbers.mean())

    def __getitem__(self, value: Value) -> Array | None:
        """The value in each sample, unless it depends on more than the block and the launch."""
        if value not in self._known:
            self._known[value] = self._evaluate(value)
        return self._known[value]

    def _evaluate(self, value: Value) -> Array | None:
        op = value.op
        if value.number is not None:
            return np.full(self.count, value.number, value.type.dtype)
        if op is None or not is_computable(op):
            return None
        if op.opcode in _OF_LAUNCH:
            parts = map(_of_launch, [op] * len(self.launches), self.launches, self._blocks)
            return np.concatenate(list(parts)).astype(value.type.dtype)
        operands = [numbers for x in op.operands if (numbers := self[x]) is not None]
        if len(operands) < len(op.operands):
            return None
        return op.opcode.apply(value.type, op.attribute, *operands)


def _some_blocks(count: int) -> Array:
    """Evenly spaced blocks could all lie on one edge of the grid."""
    return np.array(random.Random(0).sample(range(count), min(count, BLOCKS_PER_LAUNCH)))


def _of_launch(op: Op, launch: Launch, blocks: Array) -> Array:
    if op.opcode is ops.BLOCK_IDX:
        return np.asarray(coordinates(blocks, launch.grid)[op.attribute])
    if op.opcode is ops.PARAM:
        word = np.frombuffer(launch.parameters, op.result.type.dtype, 1, 8 * op.attribute.position)
        return word.repeat(len(blocks))
    size = launch.grid[op.attribute] if op.opcode is ops.GRID_DIM else launch.shared_bytes
    return np.full(len(blocks), size)

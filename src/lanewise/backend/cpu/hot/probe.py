"""Where a block's threads read and write, and how often, worked out on one launch's numbers.

The passes that ask are choosing between forms that compute the same, so the answers may be rough.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanewise.backend.cpu.hot.samples import Launch, evaluate, is_computable, of_launch, of_thread
from lanewise.ir import ops
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Kernel, Op, Region, Value, leaves

UNKNOWN_PASSES = 16
"""What a loop is taken to run where that depends on data."""
_BUSY_SHARE = 0.03


class Site(NamedTuple):
    op: Op
    loops: tuple[Op, ...]
    """Around the op, the outermost first."""
    times: float
    """How often a thread comes to it."""
    is_sure: bool
    """No branch stands around it."""

    @property
    def loop(self) -> Op | None:
        return self.loops[-1] if self.loops else None


def is_same_for_all(value: Value) -> bool:
    """Whether it is known when the block starts."""
    return all(leaf.op and is_computable(leaf.op) for leaf in leaves([value]))


def work_by_loop(sites: list[Site]) -> dict[Op | None, float]:
    """In ops, without those of the loops within. None stands for all that is outside any."""
    work: dict[Op | None, float] = defaultdict(float)
    for site in sites:
        work[site.loop] += site.times
    return work


class Probe:
    """Looks at the block in the middle of the grid, in the first pass of each loop."""

    def __init__(self, kernel: Kernel, launch: Launch) -> None:
        self.kernel, self.launch = kernel, launch
        x, y, z = launch.grid
        self.blocks = x * y * z
        self._middle = (z // 2 * y + y // 2) * x + (x - 1) // 2
        self._known: dict[object, dict[Value, Array | None]] = {}
        loops = (op for op in kernel.body.walk() if op.opcode is ops.LOOP)
        self._indices = {loop.regions[0].arguments[0]: loop for loop in loops}

    def numbers(self, value: Value, later: Op | None = None, block: int = 0) -> Array | None:
        """In each thread. `later` is a loop that is in its second pass, and `block` moves along."""

        threads = self.kernel.threads

        def given(leaf: Value) -> Array | None:
            if leaf in self._indices or (leaf.op and leaf.op.opcode is ops.ALLOC):
                return np.full(threads, later is not None and self._indices.get(leaf) is later)
            shared = of_launch(leaf, self.launch, np.full(threads, self._middle + block))
            return of_thread(leaf, self.kernel) if shared is None else shared

        return evaluate(value, given, self._known.setdefault((later, block), {}), threads)

    def step(self, address: Value, loop: Op | None) -> int | None:
        """How far an address moves in a pass of the loop, or else from one block to the next."""
        now, then = self.numbers(address), self.numbers(address, loop, block=loop is None)
        return None if now is None or then is None else int(then[0] - now[0])

    def passes(self, loop: Op) -> float:
        counts = self.numbers(loop.operands[0])
        passes = UNKNOWN_PASSES if counts is None else max(float(counts.mean()), 0)
        return min(passes, UNKNOWN_PASSES) if loop.regions[0].breaks else passes

    def busiest(self) -> set[Op]:
        """The ops of each loop that does a good part of the work."""
        sites = list(self.sites())
        work = work_by_loop(sites)
        return {site.op for site in sites if work[site.loop] >= _BUSY_SHARE * sum(work.values())}

    def sites(self) -> Iterator[Site]:
        return self._sites(self.kernel.body, (), 1, True)

    def _sites(
        self, region: Region, loops: tuple[Op, ...], times: float, is_sure: bool
    ) -> Iterator[Site]:
        for op in region.ops:
            yield Site(op, loops, times, is_sure)
            if op.opcode is ops.LOOP:
                yield from self._sites(
                    op.regions[0], (*loops, op), times * self.passes(op), is_sure
                )
            elif op.opcode is ops.IF:
                # What the first pass does says little about the others.
                truths = None if loops else self.numbers(op.operands[0])
                shares = (1, 1) if truths is None else (truths.mean(), 1 - truths.mean())
                for arm, share in zip(op.regions, shares, strict=True):
                    yield from self._sites(arm, loops, times * share, False)

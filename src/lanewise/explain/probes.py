"""Probes: instructions of our own that are put into parsed PTX, and count as it runs.

Each straight run of code has one, and so has each access whose addresses matter. A probe's record
is a row of 64-bit words in one global variable. That of an access is followed by a uniform sample
of its requests, each of which is a mask and an address for each lane.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.explain.requests import Addresses
from lanewise.frontend.ptx.step import Step, handles
from lanewise.frontend.ptx.syntax import (
    B64,
    PRED,
    Function,
    Immediate,
    Instruction,
    Label,
    Operand,
    Register,
    Variable,
)
from lanewise.ir import ops
from lanewise.ir.expression import Expr, apply, branch, select
from lanewise.ir.nodes import constant
from lanewise.ir.types import GLOBAL, I32, I64
from lanewise.runtime.gpu_weights import Cost, address_of, cost_of, is_access, is_atomic, space_of

LANES = 32
SAMPLED_REQUESTS = 1024
RANGE_WORDS = 3

_RUNS, _ACTIVE, _REPEATS, _HEAD = range(4)
_REQUEST = 1 + LANES
_ENDS_A_RUN = frozenset({"bra", "brx", "call", "ret", "exit"})
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Reading(NamedTuple):
    runs: int
    """How many times a warp came by."""
    lanes: int
    """How many lanes were active, over all runs."""
    repeats: int
    """Where all the lanes of a run gave one address, how many of them were not the first."""
    addresses: Addresses


@dataclass
class Probe:
    start: int
    """Of its record, in words."""
    capacity: int
    instructions: list[Instruction]

    def read(self, words: NDArray[np.int64]) -> Reading:
        runs, lanes, repeats = words[self.start : self.start + _HEAD].tolist()
        kept = words[self.start + _HEAD :][: min(runs, self.capacity) * _REQUEST]
        requests = kept.reshape(-1, _REQUEST)
        inactive = requests[:, :1] >> np.arange(LANES) & 1 == 0
        return Reading(runs, lanes, repeats, np.ma.masked_array(requests[:, 1:], inactive))


class Probes:
    """Those of one kernel and the functions that it calls."""

    def __init__(self, kernel: Function, sample_addresses: bool) -> None:
        self.records = Variable(
            "lanewise_counters", "global", B64, RANGE_WORDS, 8, True, kernel.location
        )
        self.placed: list[Probe] = []
        self._sample_addresses = sample_addresses

    def instrument(self, function: Function) -> None:
        if function.body is not None:
            function.body = list(self._probed(function.body))
            vars(function).pop("instructions", None)

    def _probed(self, body: list[Instruction | Label]) -> Iterator[Instruction | Label]:
        run = None
        for item in body:
            if isinstance(item, Instruction) and cost_of(item) is not Cost.FREE:
                if self._watches(item):
                    capacity = SAMPLED_REQUESTS if self._sample_addresses else 0
                    yield self._place(item, capacity, address_of(item))
                elif run is None:
                    yield self._place(item)
                    run = self.placed[-1]
                else:
                    run.instructions.append(item)
            yield item
            if isinstance(item, Label) or item.opcode in _ENDS_A_RUN:
                run = None

    def _watches(self, instruction: Instruction) -> bool:
        if not is_access(instruction) or space_of(instruction) in ("local", "const"):
            return False
        return self._sample_addresses or is_atomic(instruction)

    def _place(self, before: Instruction, capacity: int = 0, *address: Operand) -> Instruction:
        start = self.records.count or 0
        # One more request takes whatever the sample passes over.
        self.records.count = start + _HEAD + (capacity and capacity + 1) * _REQUEST
        self.placed.append(Probe(start, capacity, [before]))
        operands: list[Operand] = [self.records, Immediate(start), Immediate(capacity), *address]
        guard = before.guard if address else None
        return Instruction("lanewise_probe", (), tuple(operands), before.location, guard)

    def choose_blocks(self, kernel: Function) -> None:
        """Makes a block return at once, unless it is in the range that starts the records."""
        skipped, where = Register("skipped", PRED), kernel.location
        test = Instruction("lanewise_skips", (), (skipped, self.records), where)
        kernel.body = [test, Instruction("ret", (), (), where, skipped), *(kernel.body or ())]
        vars(kernel).pop("instructions", None)


@handles("lanewise_skips")
def _skips(s: Step) -> None:
    """Blocks are numbered with x fastest."""
    number = Expr(s.builder, constant(I64, 0))
    for axis in 2, 1, 0:
        extent, index = (
            Expr(s.builder, s.op(x, attribute=axis)).convert(ops.ZEXT, I64)
            for x in (ops.GRID_DIM, ops.BLOCK_IDX)
        )
        number = number * extent + index
    bounds = s.load("global", s.read(1, I64), I64, RANGE_WORDS)
    start, stop, step = (Expr(s.builder, x) for x in bounds)
    is_chosen = (
        ~(number < start) & (number < stop) & apply(ops.UREM, number - start, step).equals(0)
    )
    s.write(0, (~is_chosen).value)


@handles("lanewise_probe")
def _probe(s: Step) -> None:
    builder = s.builder
    records = Expr(builder, s.op(ops.BITCAST, s.read(0, I64), type=GLOBAL))
    start, capacity = s.literal(1), s.literal(2)
    mask, lane = (Expr(builder, s.op(x)) for x in (ops.ACTIVEMASK, ops.LANE_ID))
    leader, zero = apply(ops.CTZ, mask).convert(ops.TRUNC, I32), mask.like(0)

    def word(number: Expr | int) -> Expr:
        return apply(ops.OFFSET, records, (zero.like(number) + start) * 8)

    def from_leader(value: Expr) -> Expr:
        read = s.op(ops.SHUFFLE, mask.value, value.value, leader.value, attribute="index")
        return Expr(builder, read)

    amounts = {_RUNS: zero.like(1), _ACTIVE: apply(ops.POPCOUNT, mask)}
    if s.count > 3:
        address = Expr(builder, s.convert(s.address(3), I64))
        apart = apply(ops.BALLOT, mask, ~address.equals(from_leader(address)))
        amounts[_REPEATS] = select(apart.equals(0), amounts[_ACTIVE] - 1, 0)

    def add_amounts() -> list[Expr]:
        olds = (
            s.op(ops.ATOMIC, word(n).value, x.value, attribute="add") for n, x in amounts.items()
        )
        return [Expr(builder, old) for old in olds][:1]

    (earlier,) = branch(lane.equals(leader), add_amounts, lambda: [zero])
    if capacity:
        request = _reservoir_slot(from_leader(earlier), capacity) * _REQUEST + _HEAD
        builder.effect(ops.STORE, word(request).value, mask.value)
        builder.effect(
            ops.STORE, word(request + 1 + lane.convert(ops.ZEXT, I64)).value, address.value
        )


def _reservoir_slot(earlier: Expr, capacity: int) -> Expr:
    """Each request is as likely as any other to be among those that are left at the end."""
    mixed = earlier * _GOLDEN_RATIO
    drawn = apply(ops.UREM, (mixed ^ mixed >> 29) * _GOLDEN_RATIO >> 16, earlier + 1)
    return select(earlier < capacity, earlier, apply(ops.MIN, drawn, capacity))

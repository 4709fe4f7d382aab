"""Ops that only the CPU back end's own passes make."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.ops import Opcode, Trait


class Inequality(NamedTuple):
    """Says that a sum of products of an op's operands is not negative."""

    terms: tuple[tuple[tuple[int, ...], int], ...]
    """For each product, the positions of its operands and its constant factor."""
    bits: int
    """How many the sum may need."""


def _effect(name: str, *operands: str) -> Opcode:
    return Opcode(name, operands, "", Trait.OBSERVABLE, False, None, False, False, None)


ASSUME = _effect("assume", "...")
"""Stands before a kernel's first effect, and hands the block to the general code unless each of
its attribute's `Inequality`s holds."""

PREFETCH = _effect("prefetch", "P")
"""Asks for the cache line at any address, valid or not."""

STREAM = replace(ops.STORE, name="stream", attribute=int)
"""A store of data that the caches could not hold, in a grid of at least that many blocks."""

TALLY = replace(ops.ATOMIC, name="tally", result="")
"""An integer atomic with no result, which may reach memory at any time before the launch ends."""

RUN_BYTES = 16
LOAD_RUN = replace(ops.LOAD, name="load_run")
STORE_RUN = replace(ops.STORE, name="store_run")
"""Each lane moves consecutive elements, as several results or operands. They make `RUN_BYTES`,
or in a store may reach just to the next lane's."""

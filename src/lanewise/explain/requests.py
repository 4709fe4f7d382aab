"""What the memory system makes of a warp's addresses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4

Addresses = np.ma.MaskedArray[Any, Any]
"""A row for each request and a column for each lane, with the inactive lanes masked."""


@dataclass(frozen=True, eq=False)
class Requests:
    """A sample of those that one instruction makes. Each figure is a mean over them."""

    space: str
    width: int
    """The bytes that each lane reads or writes."""
    addresses: Addresses
    is_atomic: bool = False

    @cached_property
    def sectors(self) -> float:
        return float(_firsts(self.addresses // SECTOR_BYTES).count(axis=1).mean())

    @cached_property
    def fewest_sectors(self) -> float:
        """Those that the same bytes would fill if they were adjacent."""
        wanted = _firsts(self.addresses).count(axis=1) * self.width
        return float(np.ceil(wanted / SECTOR_BYTES).mean())

    @cached_property
    def ways(self) -> float:
        """How many different words the busiest bank serves. Without a conflict that is one.

        Shared memory serves 128 bytes at a time, so wider accesses go by half or quarter warps.
        """
        together = BANKS * BANK_BYTES // max(self.width, BANK_BYTES)
        words = _firsts(self.addresses.reshape(-1, together) // BANK_BYTES)
        rows, _ = np.nonzero(~np.ma.getmaskarray(words))
        loads = np.bincount(rows * BANKS + words.compressed() % BANKS, minlength=len(words) * BANKS)
        busiest = loads.reshape(-1, BANKS).max(axis=1)
        return float(busiest[busiest > 0].mean())

    @cached_property
    def collisions(self) -> float:
        """How many lanes give an address that another lane has given."""
        return float((self.addresses.count(axis=1) - _firsts(self.addresses).count(axis=1)).mean())

    @cached_property
    def stride(self) -> int | None:
        """The bytes from a lane's address to the next lane's, where that is mostly the same."""
        gaps = self.addresses[:, 1:] - self.addresses[:, :-1]
        steps, times = np.unique(gaps.compressed(), return_counts=True)
        return (
            int(steps[times.argmax()]) if times.size and times.max() > 0.7 * times.sum() else None
        )


def _firsts(rows: Addresses) -> Addresses:
    """Each row with its repeats masked."""
    ordered = np.ma.sort(rows, axis=1)
    repeats = np.zeros(ordered.shape, bool)
    repeats[:, 1:] = ordered.data[:, 1:] == ordered.data[:, :-1]
    return np.ma.masked_array(ordered.data, np.ma.getmaskarray(ordered) | repeats)

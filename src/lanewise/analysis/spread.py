"""How a value is spread over the lanes of a warp, and the arithmetic of such spreads."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lanewise.ir.arithmetic import Array

# Smaller groups would take more scalar instructions than the vector that they stand for.
MIN_GROUP = 8
MAX_MODULUS = 1 << 16
MAX_OFFSET = 1 << 30


class Spread(NamedTuple):
    """A warp is cut into groups, and each lane is a known offset from its group's first lane.

    This covers uniform values (one group, no offsets), lane strides, and the rows of a block that
    is narrower than a warp. The first lane need not be active.
    """

    group: int
    offsets: tuple[int, ...]
    modulus: int = 1
    """A power of two: each group's first lane holds `residue` modulo this."""
    residue: int = 0
    same_in_block: bool = False

    @property
    def varying(self) -> bool:
        """Nothing is known."""
        return not self.offsets

    @property
    def flat(self) -> bool:
        return not any(self.offsets)

    @property
    def uniform(self) -> bool:
        return self.group == len(self.offsets) and self.flat

    @property
    def alignment(self) -> int:
        return math.gcd(self.modulus, self.residue)

    def regrouped(self, group: int) -> Spread:
        if group == self.group:
            return self
        firsts = self.offsets[::group]
        offsets = tuple(x - firsts[lane // group] for lane, x in enumerate(self.offsets))
        modulus = math.gcd(self.modulus, *firsts)
        return Spread(group, offsets, modulus, self.residue % modulus)

    def flat_group(self) -> int:
        """The largest group size in which all lanes are equal."""
        group = self.group
        while group >= MIN_GROUP and not self.regrouped(group).flat:
            group //= 2
        return group if group >= MIN_GROUP else 1

    def plus(self, other: Spread, sign: int = 1) -> Spread:
        group = min(self.group, other.group)
        if group == 1:
            return VARYING
        a, b = self.regrouped(group), other.regrouped(group)
        offsets = a.offsets
        if not b.flat:
            offsets = tuple(x + sign * y for x, y in zip(offsets, b.offsets, strict=True))
        return _spread(group, offsets, min(a.modulus, b.modulus), a.residue + sign * b.residue)

    def times(self, factor: int) -> Spread:
        modulus = math.gcd(MAX_MODULUS, self.modulus * factor)
        return _spread(
            self.group, tuple(x * factor for x in self.offsets), modulus, self.residue * factor
        )

    def with_bits(self, operator: Callable[[int, int], int], number: int, modulus: int) -> Spread:
        """For a number below this one's modulus, which meets only the bits that are known."""
        lanes = [operator(self.residue + offset, number) for offset in self.offsets]
        return _spread(self.group, tuple(x - lanes[0] for x in lanes), modulus, lanes[0])

    def carries(self, modulus: int) -> tuple[int, ...]:
        """How many multiples of `modulus`, a factor of this one's, each lane is past the first."""
        return tuple((self.residue % modulus + x) // modulus for x in self.offsets)

    def between_multiples(self, divisor: int) -> bool:
        """Whether all lanes of a group have the same quotient."""
        return not any(self.carries(math.gcd(self.modulus, divisor)))

    def join(self, other: Spread) -> Spread:
        """What holds of a value that is, in all lanes at once, one or the other."""
        group = min(self.group, other.group)
        while group >= MIN_GROUP:
            a, b = self.regrouped(group), other.regrouped(group)
            if a.offsets == b.offsets:
                modulus = math.gcd(a.modulus, b.modulus, a.residue - b.residue)
                same = a.same_in_block and b.same_in_block
                return Spread(group, a.offsets, modulus, a.residue % modulus, same)
            group //= 2
        return VARYING


VARYING = Spread(1, ())


def _spread(group: int, offsets: tuple[int, ...], modulus: int, residue: int) -> Spread:
    if group == 1 or max(offsets) > MAX_OFFSET or min(offsets) < -MAX_OFFSET:
        return VARYING
    return Spread(group, offsets, modulus, residue % modulus)


def observed(table: Array) -> Spread:
    """The spread of a value that is known for every lane (column) of every warp (row)."""
    group = table.shape[1]
    while group >= MIN_GROUP:
        firsts = np.repeat(table[:, ::group], group, axis=1)
        offsets = table - firsts
        if (offsets == offsets[0]).all():
            modulus = math.gcd(MAX_MODULUS, int(np.gcd.reduce(firsts - firsts[0, 0], axis=None)))
            return _spread(group, tuple(offsets[0].tolist()), modulus, int(firsts[0, 0]))
        group //= 2
    return VARYING

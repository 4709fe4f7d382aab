"""Turns "this holds in every thread and pass" into inequalities that a block can test as it starts.

A goal is a polynomial that must not be negative. Its variables are fixed, which means known when
the block starts, or else moving. Moving variables are replaced by their bounds, the latest first,
until only fixed ones are left. Where there are several bounds, the samples choose among them.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from lanewise.analysis.intervals import Interval
from lanewise.analysis.polynomial import Polynomial
from lanewise.backend.cpu.hot.samples import Samples
from lanewise.ir.arithmetic import Array
from lanewise.ir.nodes import Value

Form = Polynomial[int]
"""Over numbered variables."""
# A block that fails a test runs slower code. This share of the samples must pass each test, and
# its square all of them together.
_USUAL_SHARE = 0.92

_STEPS_PER_GOAL = 200


class _Proof(NamedTuple):
    needs: tuple[Form, ...]
    holds: int
    """In these samples. None of them is a failure."""

    def __and__(self, other: _Proof) -> _Proof:
        return _Proof(self.needs + other.needs, self.holds & other.holds)


_FAILED = _Proof((), 0)


def is_fixed(form: Form) -> bool:
    last = form.last_variable
    return last is None or last < 0


class Assumptions:
    """Fixed variables have negative numbers."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.passing = samples.all
        self.values: dict[int, Value] = {}
        self.choices: dict[int, tuple[Form, ...]] = {}
        """A variable is one or another of these."""
        self._intervals: dict[int, Interval] = {}
        self._numbers: dict[int, Array] = {}
        self._facts: dict[int, list[Form]] = defaultdict(list)
        self._learned: list[int] = []
        self._made: dict[frozenset[object], Form] = {}
        self._steps = 0

    def new_variable(self, value: Value, interval: Interval, fixed: bool) -> int:
        number = -len(self.values) - 1 if fixed else len(self.values)
        self.values[number], self._intervals[number] = value, interval
        return number

    def learn(self, *facts: Form) -> None:
        """These are not negative, until the scope ends."""
        for fact in facts:
            if (last := fact.last_variable) is not None and last >= 0:
                self._facts[last].append(fact)
                self._learned.append(last)

    @contextmanager
    def scope(self) -> Iterator[None]:
        start = len(self._learned)
        yield
        while len(self._learned) > start:
            self._facts[self._learned.pop()].pop()

    def grant(self, *goals: Form, share: float = _USUAL_SHARE) -> bool:
        """Assumes what it takes for the goals to hold, unless too many samples would then fail."""
        self._steps = _STEPS_PER_GOAL * len(goals)
        proof = self._prove_all(*goals)
        if proof.holds != self.passing and (
            self.samples.share(proof.holds, self.passing) < share
            or self.samples.share(proof.holds, self.samples.all) < share**2
        ):
            return False
        self.passing = proof.holds
        for need in proof.needs:
            need //= math.gcd(*(factor for _, factor in need.variable_part))
            key = need.variable_part
            if key not in self._made or need.constant < self._made[key].constant:
                self._made[key] = need
        return True

    def made(self) -> list[Form]:
        """What has been assumed, without what follows from the rest."""
        kept: list[Form] = []
        for need in self._made.values():
            if not any(self.span(need - other).low >= 0 for other in kept):
                kept = [other for other in kept if self.span(other - need).low < 0] + [need]
        return kept

    def span(self, form: Form) -> Interval:
        """What the variables' own intervals allow."""
        low = high = 0
        for monomial, factor in form.terms.items():
            term = Interval(factor, factor)
            for variable in monomial:
                term = term.times(self._intervals[variable])
            low, high = low + term.low, high + term.high
        return Interval(low, high)

    def sampled(self, form: Form) -> Array:
        """The values of a fixed polynomial."""
        total = np.zeros(self.samples.count)
        for monomial, factor in form.terms.items():
            total += math.prod(map(self._sampled_variable, monomial), start=float(factor))
        return total

    def _sampled_variable(self, variable: int) -> Array:
        if variable not in self._numbers:
            self._numbers[variable] = np.asarray(self.samples[self.values[variable]], float)
        return self._numbers[variable]

    def _prove_all(self, *goals: Form) -> _Proof:
        proof = _Proof((), self.passing)
        for goal in goals:
            if proof.holds:
                proof &= self._prove(goal)
        return proof

    def _prove(self, goal: Form) -> _Proof:
        self._steps -= 1
        low, high = self.span(goal)
        if low >= 0:
            return _Proof((), self.passing)
        if high < 0 or self._steps < 0:
            return _FAILED
        if is_fixed(goal):
            return _Proof((goal,), self.passing & self.samples.where(self.sampled(goal) >= 0))
        best = _FAILED
        for proof in self._eliminations(goal):
            if proof.holds == self.passing:
                return proof
            best = max(best, proof, key=lambda x: x.holds.bit_count())
        return best

    def _eliminations(self, goal: Form) -> Iterator[_Proof]:
        variable = goal.last_variable
        assert variable is not None
        slope, _ = goal.split(variable) or (None, None)
        if slope is None:
            return
        own, (low, high) = Polynomial.variable(variable), self._intervals[variable]
        for sign in 1, -1:
            rising = self._prove(slope * sign)
            if not rising.holds:
                continue
            for fact in (*reversed(self._facts[variable]), own - low, high - own):
                steepness, _ = fact.split(variable) or (Polynomial(), None)
                if self.span(steepness * sign).high > 0:
                    yield rising & self._using(goal, slope * sign, fact, steepness * sign)
        if variable in self.choices:
            yield self._prove_all(*(goal.replaced(variable, x) for x in self.choices[variable]))

    def _using(self, goal: Form, slope: Form, fact: Form, steepness: Form) -> _Proof:
        """Subtracts the multiple of the fact that cancels the variable. The slope is 0 or more."""
        times, left_over = slope.divided(steepness)
        if left_over.terms:
            # Among integers, a goal that exceeds -1 holds.
            return self._prove_all(steepness - 1, (goal + 1) * steepness - fact * slope - 1)
        return self._prove_all(steepness - 1, goal - fact * times)

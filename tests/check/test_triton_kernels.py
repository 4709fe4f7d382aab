"""Races between the programs of a Triton kernel."""

import numpy as np
import pytest

import lanewise
from tests.check.marked import findings

triton = pytest.importorskip("triton")
tl = triton.language


@triton.jit
def add_under_lock(lock, totals, release: tl.constexpr):
    places = totals + tl.arange(0, 64)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(places, tl.load(places) + tl.sum(tl.arange(0, 64)))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem=release)


@pytest.mark.parametrize(("release", "kinds"), [("acq_rel", set()), ("relaxed", {"race"})])
def test_a_lock_orders_programs_if_it_is_released(release, kinds):
    totals = np.zeros(64, np.int32)
    launch = lanewise.adopt(add_under_lock)[(3,)]
    found = findings(launch, np.zeros(1, np.int32), totals, release)
    assert {finding.kind for finding in found} == kinds
    assert (totals == 3 * 2016).all()

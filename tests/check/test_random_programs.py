"""The checker's few words a cell, against comparing every pair of accesses."""

import itertools

import numpy as np
import pytest

from lanewise import cuda
from tests.check.marked import findings

READ, WRITE, ATOMIC, BARRIER, SYNCWARP = range(5)
BLOCKS, THREADS, STEPS, CELLS = 2, 64, 6, 256


@cuda.jit
def obey(steps, places, in_shared, memory, out):
    """In each step every thread does the same thing, at its own place unless that is -1."""
    shared, i = cuda.shared.array(CELLS, np.int32), cuda.grid(1)
    for place in range(cuda.threadIdx.x, CELLS, THREADS):
        shared[place] = 0
    cuda.syncthreads()
    cells = shared if in_shared else memory
    for number, step in enumerate(steps):
        place = places[number, i]
        if step == BARRIER:
            cuda.syncthreads()
        elif step == SYNCWARP:
            cuda.syncwarp()
        elif place >= 0 and step == READ:
            out[i] += cells[place]
        elif place >= 0 and step == WRITE:
            cells[place] = (number + 1) << 16 | i << 8
        elif place >= 0:
            cuda.atomic.add(cells, place, 1)


def has_race(steps, places, in_shared):
    for first, second in itertools.combinations_with_replacement(range(STEPS), 2):
        kinds, between = {steps[first], steps[second]}, steps[first:second]
        if max(kinds) > ATOMIC or kinds in ({READ}, {ATOMIC}):
            continue
        a, b = np.nonzero((places[first, :, None] == places[second]) & (places[second] >= 0))
        in_block, in_warp = a // THREADS == b // THREADS, a // 32 == b // 32
        ordered = (a == b) | in_block & (BARRIER in between) | in_warp & (SYNCWARP in between)
        if not (ordered | in_shared & ~in_block).all():
            return True
    return False


def random_places(random):
    """Mostly each thread's own, or near it, so that about half of the programs have no race."""
    threads = np.arange(BLOCKS * THREADS)
    places = [threads, threads, threads ^ 1, threads ^ 32, threads ^ 64, threads // 2, threads * 2]
    places += [threads // 32, threads % 32, threads * 0, threads * 33 % CELLS]
    density = random.choice([1, 0.5, 0.05, 0.02])
    return np.where(random.random(threads.size) < density, random.choice(places), -1)


@pytest.mark.parametrize("in_shared", [False, True])
def test_a_race_is_found_exactly_where_there_is_one(in_shared):
    verdicts = []
    for seed in range(500):
        random = np.random.default_rng(seed)
        steps = random.integers(0, 5, STEPS)
        places = np.array([random_places(random) for _ in steps])
        arrays = np.zeros(CELLS, np.int32), np.zeros(BLOCKS * THREADS, np.int32)
        found = findings(obey[BLOCKS, THREADS], steps, places, in_shared, *arrays)
        verdicts.append(has_race(steps, places, in_shared))
        assert {finding.kind for finding in found} == ({"race"} if verdicts[-1] else set()), seed
    assert 0.2 < np.mean(verdicts) < 0.8

"""The founding problems and the workloads give the right answers from their `.cu` files."""

import numpy as np
import pytest
from ptx.support import module

import lanewise
from benchmarks.workloads.cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_workload(case):
    arguments = case.arguments(case.small)
    expected = case.reference(*arguments)
    lanewise.load(case.source)[case.entry][case.grid(case.small), case.block](*arguments)
    assert case.accepts(arguments, expected)


def numbers(*shape):
    return np.random.default_rng(shape).integers(-8, 8, shape).astype(np.float32)


@pytest.mark.parametrize("name", ["guarded", "entailed", "strided"])
def test_guarded_loop(name):
    rows, partial = numbers(2, 100_000), np.zeros((2, 256), np.float32)
    module("guarded_loop.cu")[name][2, 256](rows, partial)
    assert (partial == np.pad(rows, ((0, 0), (0, 96))).reshape(2, -1, 256).sum(1)).all()


def test_shuffle_sum():
    x = numbers(3, 32)
    sums, scans = x.copy(), x.copy()
    module("shuffle_sum.cu")["warp_sum"][3, 32](sums)
    module("shuffle_sum.cu")["warp_scan"][3, 32](scans)
    assert (sums == x.sum(1, keepdims=True)).all() and (scans == x.cumsum(1)).all()


@pytest.mark.parametrize("name", ["from_zero", "thread_bounds"])
def test_sgemm_bounds(name):
    a, b, c = numbers(128, 24), numbers(24, 256), np.zeros((128, 256), np.float32)
    module("sgemm_bounds.cu")[name][(2, 1), (16, 16)](a, b, c, 256, 24)
    assert (c == a @ b).all()

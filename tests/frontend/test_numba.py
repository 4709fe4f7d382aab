"""Kernels that name Numba's own module, types and helpers. These run where it is installed."""

import numpy as np
import pytest

from lanewise import types
from lanewise.frontend.python import parse_signature
from tests.frontend.support import per_thread

numba = pytest.importorskip("numba")
cuda = pytest.importorskip("numba.cuda")


def test_the_module_and_the_names_imported_from_it(run):
    from numba.cuda import atomic, laneid, syncthreads, threadIdx

    add = atomic.add

    def function(n):
        tile = cuda.shared.array(1, numba.int32)
        tile[0] = 0
        syncthreads()
        for _ in numba.prange(2):
            add(tile, 0, numba.types.uint8(256 + threadIdx.x))
        numba.cuda.syncthreads()
        return tile[0] + cuda.shfl_xor_sync(-1, laneid, 1) + cuda.warpsize

    assert per_thread(run, function, 4) == [45, 44, 47, 46]


def test_helpers(run):
    @numba.njit
    def square(x):
        return x * x

    @cuda.jit(device=True)
    def total(n):
        result = 0
        for item in numba.literal_unroll((n, np.float32(0.5))):
            result += square(item)
        return result

    assert per_thread(run, total, 3, float) == [0.25, 1.25, 4.25]


def test_signatures():
    theirs = numba.void(numba.float32[:, ::1], numba.types.UniTuple(numba.boolean, 2))
    ours = types.void(types.float32[:, :], types.UniTuple(types.boolean, 2))
    assert parse_signature(theirs) == ours

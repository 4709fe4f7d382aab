"""Lanes stop waiting for each other only where waiting could never end."""

import numpy as np
import pytest

import lanewise
from lanewise import KernelError, cuda, warp
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import parameters_of
from lanewise.runtime.arguments import type_of
from lanewise.runtime.variants import Setting
from lanewise.types import int32


@pytest.fixture(params=["native", "interpreted"])
def launch(request):
    def interpreted(kernel, grid, block, *arguments):
        setting = Setting((block, 1, 1), (grid, 1, 1), 32, False, "cpu")
        ir = kernel.translate(list(map(type_of, arguments)), setting)
        interpret(ir, (grid, 1, 1), parameters_of(arguments))

    def native(kernel, grid, block, *arguments):
        kernel[grid, block](*arguments)

    return native if request.param == "native" else interpreted


def is_resumable(kernel, block, *arguments):
    return any(x.kind == "resumable" for x in kernel[1, block].compile(*arguments).remarks)


@cuda.jit
def locked_increment(lock, total):
    while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
        pass
    total[0] += 1
    cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)


def test_a_spin_lock_within_a_warp(launch):
    launch(locked_increment, 2, 40, np.zeros(1, np.int32), total := np.zeros(1, np.int32))
    assert total[0] == 80


@pytest.mark.parametrize("warp_size", [32, 64])
def test_a_spin_lock_between_threads_of_the_pool(warp_size):
    with lanewise.options(warp_size=warp_size, threads=4):
        locked_increment[300, 96](np.zeros(1, np.int32), total := np.zeros(1, np.int32))
    assert total[0] == 300 * 96


def test_lanes_meet_again_after_warps_contend_for_a_lock(launch):
    @cuda.jit
    def kernel(lock, out):
        if cuda.threadIdx.x % 11 == 0:
            while cuda.atomic.cas(lock, 0, 0, 1) != 0:
                pass
            cuda.atomic.exch(lock, 0, 0)
        out[cuda.threadIdx.x] = warp.sum(1)

    launch(kernel, 1, 128, np.zeros(1, np.int32), out := np.zeros(128, np.int32))
    assert (out == 32).all()


def test_a_warp_operation_while_holding_a_lock(launch):
    @cuda.jit
    def kernel(lock, total):
        while cuda.atomic.cas(lock, 0, 0, 1) != 0:
            pass
        total[0] += warp.sum(1)
        cuda.atomic.exch(lock, 0, 0)

    launch(kernel, 1, 40, np.zeros(1, np.int32), total := np.zeros(1, np.int32))
    assert total[0] == 40


def test_a_warp_that_waits_for_a_later_one(launch):
    @cuda.jit
    def kernel(flag, out):
        if cuda.threadIdx.x == 0:
            while flag[0] == 0:
                pass
            out[0] = flag[0]
        elif cuda.threadIdx.x == 63:
            flag[0] = 9

    launch(kernel, 1, 64, np.zeros(1, np.int32), out := np.zeros(1, np.int32))
    assert out[0] == 9


@cuda.jit
def chain(ready, sums):
    b = cuda.blockIdx.x
    if cuda.threadIdx.x == 0:
        while b > 0 and cuda.atomic.add(ready, b - 1, 0) == 0:
            pass
        sums[b] = b + (sums[b - 1] if b > 0 else 0)
        cuda.threadfence()
        cuda.atomic.exch(ready, b, 1)
    cuda.syncthreads()


def test_a_block_that_waits_for_an_earlier_one():
    with lanewise.options(threads=3):
        chain[5000, 64](np.zeros(5000, np.int32), sums := np.zeros(5000, np.int64))
    np.testing.assert_array_equal(sums, np.arange(5000).cumsum())


def test_barriers_in_both_arms(launch):
    @cuda.jit
    def kernel(out):
        board, t = cuda.shared.array(64, int32), cuda.threadIdx.x
        if t % 2 == 0:
            board[t] = t
            cuda.syncthreads()
            out[t] = board[63 - t]
        else:
            board[t] = -t
            cuda.syncthreads()
            out[t] = board[63 - t] + 100

    launch(kernel, 1, 64, out := np.zeros(64, np.int32))
    assert out.tolist() == [163 - t if t % 2 else t - 63 for t in range(64)]
    assert is_resumable(kernel, 64, out)


def test_shuffles_with_one_mask_in_both_arms(launch):
    @cuda.jit
    def kernel(out):
        t = cuda.threadIdx.x
        if t < 16:
            out[t] = cuda.shfl_xor_sync(0xFFFFFFFF, t, 16)
        else:
            out[t] = cuda.shfl_xor_sync(0xFFFFFFFF, t * int32(1), 16)

    @cuda.jit
    def matching(out):
        t = cuda.threadIdx.x
        if t < 16:
            out[t] = cuda.shfl_xor_sync(0xFFFFFFFF, t + 100, 16)
        else:
            out[t] = cuda.shfl_xor_sync(0xFFFFFFFF, t + 200, 16)
        out[t] += warp.sum(1)

    launch(matching, 1, 32, out := np.zeros(32, np.int32))
    assert out.tolist() == [248 + t for t in range(16)] + [132 + t for t in range(16)]
    # A 32-bit shuffle never meets a 64-bit one.
    with pytest.raises(KernelError, match="deadlock"):
        launch(kernel, 1, 32, out)


def test_an_early_return_before_a_barrier_stays_in_lockstep(launch):
    @cuda.jit
    def kernel(out):
        if cuda.threadIdx.x >= out.size:
            return
        out[cuda.threadIdx.x] = cuda.syncthreads_count(True) + cuda.popc(cuda.ballot_sync(-1, True))

    launch(kernel, 1, 64, out := np.zeros(40, np.int32))
    assert out.tolist() == [72] * 32 + [48] * 8
    assert not is_resumable(kernel, 64, out)

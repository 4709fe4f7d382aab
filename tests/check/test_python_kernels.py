"""Planted bugs, each beside correct kernels that look like it."""

import inspect

import pytest

from lanewise import cuda, warp
from lanewise.types import int32, int64, uint8, uint32
from tests.check.marked import expected, found

FULL = 0xFFFFFFFF
CASES = []


def case(grid=1, block=64, shared=0, warp_size=32):
    def add(function):
        launch = cuda.jit(function)[grid, block, 0, shared]
        CASES.append(pytest.param(function, launch, warp_size, id=function.__name__))

    return add


# Races in shared memory


@case()
def read_from_another_warp(x, out):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = x[t]  # finds race
    cuda.syncwarp()
    out[t] = s[63 - t]  # finds race


@case(block=32)
def read_from_a_neighbour(x, out):
    s, t = cuda.shared.array(32, int32), cuda.threadIdx.x
    s[t] = x[t]  # finds race
    out[t] = s[t ^ 1]  # finds race


@case(grid=3)
def ordered_by_syncwarp(x, out):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    s[t] = x[t]
    cuda.syncwarp()
    y = s[t ^ 1]
    cuda.syncwarp()
    s[t] = y
    out[cuda.grid(1)] = s[t]


@case(block=32)
def a_shuffle_orders_nothing(x, out):
    s, t = cuda.shared.array(32, int32), cuda.threadIdx.x
    s[t] = x[t]  # finds race
    other = cuda.shfl_xor_sync(FULL, t, 1)
    out[t] = s[other]  # finds race


@case(block=32)
def ordered_within_halves_only(x, out):
    s, t = cuda.shared.array(32, int32), cuda.threadIdx.x
    s[t] = x[t]  # finds race
    cuda.syncwarp(0xFFFF if t < 16 else 0xFFFF0000)
    out[t] = s[t ^ 8]
    out[t] += s[t ^ 16]  # finds race


@case(block=32)
def ordered_through_a_third_lane(x, out):
    s, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    if t == 0:
        s[0] = x[0]
    if t < 2:
        cuda.syncwarp(0b011)
    if t == 1 or t == 2:
        cuda.syncwarp(0b110)
    if t == 2:
        out[0] = s[0]


@case(block=32)
def syncwarp_across_arms(x, out):
    s, t = cuda.shared.array(32, int32), cuda.threadIdx.x
    if t % 2:
        s[t] = x[t]
        cuda.syncwarp()
    else:
        s[t] = -x[t]
        cuda.syncwarp()
    out[t] = s[t ^ 1]


@case(block=32)
def overwritten_while_a_lower_lane_reads(x, out):
    s, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    s[0] = 1
    cuda.syncthreads()
    out[t] = s[0]  # finds race
    if t == 0:
        s[0] = 2  # finds race


@case()
def lanes_write_different_values(x, out):
    s, t = cuda.shared.array(2, int32), cuda.threadIdx.x
    s[t // 32] = x[t]  # finds race
    cuda.syncthreads()
    out[t] = s[0]


@case(grid=3)
def all_write_the_same_and_read_it(x, out):
    s = cuda.shared.array(1, int32)
    s[0] = x[cuda.blockIdx.x]
    out[1023] = 7
    out[cuda.grid(1)] = s[0] + out[1023]


@case()
def some_write_the_same_and_all_read_it(x, out):
    s, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    s[0] = 0
    cuda.syncthreads()
    if t < 8:
        s[0] = 1  # finds race
    out[t] = s[0]  # finds race


@case()
def same_value_as_before_but_not_as_the_other_write(x, out):
    t = cuda.threadIdx.x
    if t < 2:
        out[0] = t  # finds race


@case(shared=256)
def in_dynamic_shared_memory(x, out):
    words, t = cuda.shared.array(0, int32), cuda.threadIdx.x
    parts = cuda.shared.array(0, uint8)
    words[t] = x[t]  # finds race
    out[t] = parts[(4 * t + 7) % 256]  # finds race


@case()
def bytes_side_by_side(x, out):
    s, t = cuda.shared.array(64, uint8), cuda.threadIdx.x
    s[t] = x[t]
    cuda.syncthreads()
    out[t] = s.view(int32)[t // 4]


@case()
def swapped_buffers(x, out):
    a, b, t = cuda.shared.array(64, int64), cuda.shared.array(64, int64), cuda.threadIdx.x
    a[t] = x[t]
    for _ in range(x[4]):
        cuda.syncthreads()
        b[t] = a[(t + 1) % 64] + (1 << 40)
        a, b = b, a
    out[t] = a[t]


@case()
def swapped_buffers_read_too_soon(x, out):
    a, b, t = cuda.shared.array(64, int32), cuda.shared.array(64, int32), cuda.threadIdx.x
    a[t] = x[t]
    for _ in range(x[4]):
        cuda.syncthreads()
        b[t] = a[(t + 1) % 64]  # finds race
        a, b = b, a
    out[t] = a[63 - t]  # finds race


@case()
def count_read_before_the_barrier(x, out):
    s, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    s[0] = 0
    cuda.syncthreads()
    if t == 0:
        cuda.atomic.add(s, 0, 1)  # finds race
    if t < 2:
        out[t] = s[0]  # finds race


# Races in global memory


@case(grid=2, block=1)
def sum_with_no_atomic(x, out):
    out[0] += x[cuda.grid(1)]  # finds race


@case(grid=4)
def sum_with_an_atomic(x, out):
    cuda.atomic.add(out, 0, x[cuda.grid(1)])


@case(grid=2)
def a_barrier_does_not_order_blocks(x, out):
    i = cuda.grid(1)
    x[i] = 0  # finds race
    cuda.syncthreads()
    out[i] = x[i ^ 1]
    out[i] += x[i ^ 64]  # finds race


@case()
def stencil_in_place(x, out):
    i = cuda.grid(1)
    right = x[i + 1]  # finds race
    x[i] += right  # finds race


@case(grid=2)
def cleared_by_one_block_for_all(x, out):
    if cuda.grid(1) == 0:
        out[0] = 0  # finds race
    cuda.syncthreads()
    cuda.atomic.add(out, 0, 1)  # finds race


@case(grid=2)
def maximum_by_compare_and_swap(x, out):
    mine, seen = x[cuda.grid(1)], out[0]
    while seen < mine:
        before, seen = seen, cuda.atomic.cas(out, 0, seen, mine)
        if seen == before:
            break
    if out[1] < mine:
        cuda.atomic.max(out, 1, mine)


@case(grid=2, block=40)
def lock(x, out):
    while cuda.atomic.cas(out, 0, 0, 1):
        pass
    cuda.threadfence()
    out[1] += 1
    cuda.threadfence()
    cuda.atomic.exch(out, 0, 0)


@case(grid=2, block=1)
def lock_with_no_fence(x, out):
    while cuda.atomic.cas(out, 0, 0, 1):
        pass
    out[1] += 1  # finds race
    cuda.atomic.exch(out, 0, 0)


@case(grid=2, block=1)
def two_locks_for_one_counter(x, out):
    while cuda.atomic.cas(out, cuda.blockIdx.x, 0, 1):
        pass
    cuda.threadfence()
    out[2] += 1  # finds race
    cuda.threadfence()
    cuda.atomic.exch(out, cuda.blockIdx.x, 0)


@case(grid=4)
def last_block_gathers(x, out):
    is_last, t = cuda.shared.array(1, int32), cuda.threadIdx.x
    x[cuda.grid(1)] = t
    cuda.syncthreads()
    if t == 0:
        cuda.threadfence()
        is_last[0] = cuda.atomic.add(out, 100, 1) == 3
    cuda.syncthreads()
    if is_last[0]:
        out[t] = x[t:256:64].sum()


@case(grid=2, block=1)
def fence_for_the_block_only(x, out):
    x[cuda.blockIdx.x] = 0  # finds race
    cuda.threadfence_block()
    if cuda.atomic.add(out, 0, 1) == 1:
        out[1] = x[0]  # finds race


@case(grid=2, block=1)
def fence_after_the_flag(x, out):
    x[cuda.blockIdx.x] = 0  # finds race
    ticket = cuda.atomic.add(out, 0, 1)
    cuda.threadfence()
    if ticket == 1:
        out[1] = x[0]  # finds race


@case(grid=2)
def others_have_not_written_when_one_signals(x, out):
    x[cuda.grid(1)] = 0  # finds race
    if cuda.threadIdx.x == 0:
        cuda.threadfence()
        if cuda.atomic.add(out, 0, 1) == 1:
            out[1] = x[5]  # finds race


@case()
def handed_between_warps(x, out):
    if cuda.threadIdx.x == 32:
        x[0] = 5
        cuda.threadfence_block()
        cuda.atomic.exch(out, 0, 1)
    elif cuda.threadIdx.x == 0:
        while not cuda.atomic.add(out, 0, 0):
            pass
        out[1] = x[0]


# Barriers


@case()
def barrier_in_a_branch(x, out):
    t = cuda.threadIdx.x
    if t < 32:
        cuda.syncthreads()  # finds barrier
    out[t] = t


@case()
def barrier_in_a_guard(x, out):
    t = cuda.threadIdx.x
    if t < 50:
        cuda.syncthreads()  # finds barrier
        out[t] = t


@case()
def barrier_in_each_arm(x, out):
    if cuda.threadIdx.x % 2:
        cuda.syncthreads()  # finds barrier
    else:
        cuda.syncthreads()  # finds barrier


@case()
def barrier_in_an_uneven_loop(x, out):
    for i in range(cuda.threadIdx.x, 100, 64):
        out[i] = x[i]
        cuda.syncthreads()  # finds barrier


@case(grid=2, block=50)
def barriers_after_returns(x, out):
    t, i = cuda.threadIdx.x, cuda.grid(1)
    if t > 40:
        out[i] = -1
        return
    for step in range(x[3]):
        if x[step] % 2:
            cuda.syncthreads()
        out[i] += 1
        if t > 30 - step:
            return
    cuda.syncthreads()


# Masks and shuffles


@case()
def mask_without_the_caller(x, out):
    out[cuda.grid(1)] = cuda.ballot_sync(0xFFFF, True)  # finds mask


@case()
def full_mask_in_a_branch(x, out):
    t, y = cuda.threadIdx.x, 0
    if t % 32 < 16:
        y = cuda.shfl_xor_sync(FULL, x[t], 1)  # finds mask
    out[t] = y


@case(block=32)
def named_lanes_wait_at_a_barrier(x, out):
    for _ in range(x[2]):
        if cuda.threadIdx.x < 16:
            cuda.syncwarp()  # finds mask
        cuda.syncthreads()


@case(block=32)
def masks_that_overlap(x, out):
    t = cuda.threadIdx.x
    out[t] = cuda.any_sync(0xFFFF if t < 16 else FULL, x[t] > 3)  # finds mask


@case(block=50)
def masks_that_fit(x, out):
    t = cuda.threadIdx.x
    if t == 5:
        return
    mask = cuda.ballot_sync(FULL, t % 3 == 0)
    if t % 3 == 0:
        out[t] = cuda.shfl_sync(mask, x[t], cuda.ffs(mask) - 1)
    out[t] += cuda.all_sync(cuda.activemask(), t > 0)


@case(block=20)
def sum_over_a_partial_warp(x, out):
    total = x[cuda.threadIdx.x]
    for step in 16, 8, 4, 2, 1:
        total += cuda.shfl_down_sync(FULL, total, step)  # finds absent-lane
    if cuda.threadIdx.x == 0:
        out[0] = total  # finds absent-lane


@case(block=20)
def absent_values_are_discarded(x, out):
    t = cuda.threadIdx.x
    total = x[t]
    for step in 16, 8, 4, 2, 1:
        other = cuda.shfl_down_sync(FULL, total, step)
        if t + step < 20:
            total += other
    out[t] = total


# Memory that was never written


@case()
def half_of_shared_is_written(x, out):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    if t < 32:
        s[t] = x[t]
    cuda.syncthreads()
    y = s[63 - t]  # finds uninitialized
    out[t] = y + 1  # finds uninitialized


@case(grid=2)
def only_the_first_block_writes(x, out):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    if cuda.blockIdx.x == 0:
        s[t] = x[t]
    out[cuda.grid(1)] = s[t]  # finds uninitialized


@case()
def counts_never_cleared(x, out):
    s, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    cuda.atomic.add(s, x[t] % 64, 1)
    cuda.syncthreads()
    cuda.atomic.add(out, t, s[t])  # finds uninitialized


@case()
def accumulator_never_cleared(x, out):
    total, t = cuda.local.array(4, int32), cuda.threadIdx.x
    for i in range(x[7]):
        total[i % 4] += x[i]  # finds uninitialized
    if total[t % 4] > 0:  # finds uninitialized
        cuda.syncwarp(cuda.activemask())


@case()
def undefined_count_of_passes(x, out):
    limit = cuda.local.array(1, int64)[0]  # finds uninitialized
    for _ in range(limit + (1 << 60)):  # finds uninitialized
        out[cuda.grid(1)] += 1


@case()
def copied_and_never_used(x, out):
    s, own, t = cuda.shared.array(64, int32), cuda.local.array(2, int32), cuda.threadIdx.x
    if t < 10:
        s[t] = x[t]
    own[0] = s[t]
    s[t] = own[0] * 2 if own[0] > 3 else own[0]
    if (t < 10) & (s[t] > 0):
        out[t] = s[t]


# The rest


@case()
def misaligned_view(x, out):
    out[cuda.grid(1)] = x.view(uint8)[2:10].view(int32)[1]  # finds misaligned


@case()
def unused_load_out_of_bounds(x, out):
    x[1000 + cuda.grid(1)]  # finds bounds


@case()
def failing_assertion(x, out):
    assert x[cuda.grid(1)] < 64  # finds fault


@case(warp_size=64)
def full_mask_of_32(x, out):
    cuda.syncwarp(FULL)  # finds warp-size


@case(warp_size=64)
def ballot_in_32_bits(x, out):
    votes = uint32(warp.ballot(x[warp.lane] > 5))  # finds warp-size
    out[warp.lane] = cuda.popc(votes)  # finds warp-size


@case(block=100, warp_size=64)
def any_warp_size(x, out):
    s, t = cuda.shared.array(128, int32), cuda.threadIdx.x
    votes = warp.ballot(x[t] > 5)
    s[t] = cuda.popc(uint32(votes)) + cuda.popc(uint32(votes >> 32))
    cuda.syncwarp(-1)
    out[t] = warp.sum(s[t ^ 1])


@pytest.mark.parametrize(("function", "launch", "warp_size"), CASES)
def test_exactly_the_marked_lines_are_found(function, launch, warp_size):
    assert found(launch, warp_size) == expected(*inspect.getsourcelines(function))

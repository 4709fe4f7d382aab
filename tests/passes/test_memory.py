"""The passes on loads, stores and atomics fire where they should, and only there. See `marked`."""

import math

from passes.marked import for_gpu, marked

from lanewise import cuda
from lanewise.types import float32, int32


@marked
def test_invariant_work_leaves_its_loop(x, out, counts, n):
    total = float32(0)
    for _ in range(n):
        first = x[0]  # +invariant
        total += float32(n) / float32(3) + first  # +invariant
    out[cuda.grid(1)] = total


@marked
def test_a_load_that_the_loop_overwrites_stays(x, out, counts, n):
    own = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    own[t] = 1
    for k in range(n):
        before = own[t]  # -invariant
        own[(t + k * 64) % 64] = before + x[k]
    out[cuda.grid(1)] = own[t]


@marked
def test_nothing_is_hoisted_from_a_loop_that_does_not_run(x, out, counts, n):
    for _ in range(n - 5):
        out[cuda.grid(1)] += x[n * 1000]


@marked
def test_an_invariant_inner_loop_leaves(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n):
        norm = float32(0)
        for j in range(n):  # +invariant
            norm += x[i + j]
        out[i] += x[k] / math.sqrt(norm)


@marked
def test_a_sum_in_memory_is_kept_in_a_register(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n):
        out[i] += x[k]  # +accumulator


@marked
def test_a_sum_that_another_index_may_reach_stays(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n):
        out[2 * i] += x[k] + out[2 * i + k % 2]  # -accumulator


@marked
def test_a_sum_that_a_barrier_publishes_stays(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n):
        out[i] += x[k]  # -accumulator
        cuda.syncthreads()


@marked
def test_a_store_that_another_thread_may_wait_for_stays(x, out, counts, n):
    for k in range(n):
        out[cuda.grid(1)] = k  # -accumulator
        while counts[0] < 0:
            pass


@marked
def test_a_cell_through_which_a_warp_broadcasts_stays(x, out, counts, n):
    cell = cuda.shared.array(2, float32)
    mine = cuda.threadIdx.x // 32
    cell[mine], total = 0, float32(0)
    for k in range(n):
        if cuda.laneid == k * k:
            cell[mine] = x[cuda.threadIdx.x]  # -accumulator
        total += cell[mine]
    out[cuda.grid(1)] = total


@marked
def test_a_stencil_keeps_its_loads(x, out, counts, n):
    i, total = cuda.grid(1), float32(0)
    for k in range(n):
        before = x[i + k]  # +reload
        after = x[i + k + 1]  # -reload
        total += after / (before + 1)
    out[i] = total


@marked
def test_a_stencil_that_overwrites_its_input_loads_again(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(2 - n // 9):
        before = x[3 * i + k]  # -reload
        x[3 * i + 1] = x[3 * i + k + 1] + before


@marked
def test_a_thread_combines_its_atomics(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n):
        if x[i + k] > 50:
            cuda.atomic.add(counts, i % 8, 1)  # +atomics


@for_gpu
def test_a_warp_combines_its_atomics(x, out, counts, n):
    i = cuda.grid(1)
    if i % 3:
        cuda.atomic.max(counts, i // 32, int32(x[i]))  # +atomics


@marked
def test_float_atomics_and_those_whose_result_is_used_stay(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n):
        cuda.atomic.add(out, i, x[k])  # -atomics
        if cuda.atomic.add(counts, 0, 1) < 0:  # -atomics
            out[i] = 0


@marked
def test_one_lanes_atomic_is_left_alone(x, out, counts, n):
    if cuda.laneid == 0:
        cuda.atomic.add(counts, 0, n)  # -atomics

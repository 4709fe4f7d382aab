"""Coordinates, barriers, atomics and warp operations."""

import numpy as np
import pytest

from lanewise import cuda, warp
from tests.frontend.support import defined, per_thread

FULL = 0xFFFFFFFF


def test_coordinates(run):
    def kernel(out):
        x, y, z = cuda.grid(3)
        width, height = cuda.gridsize(2)
        thread = cuda.threadIdx
        out[z, y, x, 0] = (z * height + y) * width + x
        out[z, y, x, 1] = cuda.blockIdx.y * cuda.blockDim.y + thread.y + 10 * cuda.gridDim.z

    out = np.zeros((2, 6, 4, 2), np.int64)
    run(kernel, (2, 2, 2), (2, 3), out)
    assert out[..., 0].ravel().tolist() == list(range(48))
    assert (out[..., 1] == 20 + np.arange(6)[:, None]).all()


def test_barriers_count_the_threads_that_are_left(run):
    def kernel(out):
        n = cuda.threadIdx.x
        if n >= 36:
            return
        cuda.threadfence_block(), cuda.threadfence(), cuda.threadfence_system()
        out[n, 0] = cuda.syncthreads_count(n % 3)
        out[n, 1:3] = cuda.syncthreads_and(n < 36), cuda.syncthreads_and(n)
        out[n, 3:] = cuda.syncthreads_or(n == 35), cuda.syncthreads_or(n == 36)

    out = np.zeros((36, 5), np.int64)
    run(kernel, 1, 40, out)
    assert out.tolist() == [[24, 1, 0, 1, 0]] * 36


def test_a_device_function_has_one_shared_array_however_often_it_is_called(run):
    def tile():
        return cuda.shared.array(4, np.int64)

    def function(n):
        tile()[n] = n
        cuda.syncthreads()
        return tile()[3 - n]

    assert per_thread(run, function, 4) == [3, 2, 1, 0]


INTEGERS = {"add": 22, "sub": 2, "max": 12, "min": 10, "nanmax": 12, "nanmin": 10, "exch": 10}
BITS = {"and_": 8, "or_": 14, "xor": 6}
WRAPPING = {"inc": 0, "dec": 10}


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        *((dtype, INTEGERS) for dtype in ("f4", "f8")),
        *((dtype, INTEGERS | BITS) for dtype in ("i4", "i8")),
        *((dtype, INTEGERS | BITS | WRAPPING) for dtype in ("u4", "u8")),
    ],
)
def test_atomics_update_and_give_the_old_value(run, dtype, expected):
    lines = (f"    old[{n}] = cuda.atomic.{name}(a, {n}, 10)\n" for n, name in enumerate(expected))
    a, old = np.full(len(expected), 12, dtype), np.zeros(len(expected))
    run(defined(f"def kernel(a, old):\n{''.join(lines)}"), 1, 1, a, old)
    assert dict(zip(expected, a.tolist(), strict=True)) == expected
    assert (old == 12).all()


def test_atomic_extremes_and_nan(run):
    def kernel(a):
        cuda.atomic.max(a, 0, 1)
        cuda.atomic.nanmax(a, 1, 1)
        cuda.atomic.min(a, 2, np.nan)
        cuda.atomic.nanmin(a, 3, np.nan)

    a = np.array([np.nan, np.nan, 5, 5])
    run(kernel, 1, 1, a)
    np.testing.assert_array_equal(a, [np.nan, 1, 5, 5])


def test_one_thread_wins_a_compare_and_swap(run):
    def kernel(cells, wins):
        n = cuda.grid(1)
        wins[n, 0] = cuda.atomic.cas(cells, (1, -1), 0, n + 1) == 0
        wins[n, 1] = cuda.atomic.compare_and_swap(cells[0], 0, n + 1) == 0

    cells, wins = np.zeros((2, 2), np.int32), np.zeros((8, 2), bool)
    run(kernel, 2, 4, cells, wins)
    assert wins.sum(axis=0).tolist() == [1, 1]
    assert wins[cells[1, 1] - 1, 0] and wins[cells[0, 0] - 1, 1]


def test_an_atomic_on_one_axis_takes_a_float_index(run):
    def kernel(samples, bins):
        cuda.atomic.add(bins, samples[cuda.grid(1)] // 0.5, 1)

    bins = np.zeros(3, np.int32)
    run(kernel, 1, 4, np.array([0.1, 1.2, 0.4, 0.7]), bins)
    assert bins.tolist() == [2, 1, 1]


WITH_MASKS = {
    "cuda.laneid": lambda n: n,
    "cuda.lanemask_lt()": lambda n: 2**n - 1,
    "cuda.activemask() if n % 2 else 0": lambda n: n % 2 * 0xAAAAAAAA,
    "cuda.shfl_sync(FULL, n * 0.5, src_lane=35)": lambda n: 1.5,
    "cuda.shfl_up_sync(FULL, n << 40, delta=2)": lambda n: (n - 2 if n > 1 else n) << 40,
    "cuda.shfl_down_sync(-1, np.float32(n), 5)": lambda n: n + 5 if n < 27 else n,
    "cuda.shfl_xor_sync(FULL, np.int32(-n), lane_mask=3)": lambda n: -(n ^ 3),
    "cuda.ballot_sync(FULL, n > 29)": lambda n: -(2**30),
    "cuda.ballot_sync(0xF, n & 1) if n < 4 else 0": lambda n: 10 * (n < 4),
    "cuda.all_sync(FULL, n) + 2 * cuda.all_sync(FULL, n + 1)": lambda n: 2,
    "cuda.any_sync(FULL, n == 9) + 2 * cuda.any_sync(FULL, n == 32)": lambda n: 1,
    "cuda.eq_sync(FULL, n > 40) + 2 * cuda.eq_sync(FULL, n > 4)": lambda n: 1,
    "np.uint32(cuda.match_any_sync(FULL, n // 4 * 0.5))": lambda n: 0xF << n // 4 * 4,
    "sum(cuda.match_all_sync(0xFF, n // 8)) if n < 8 else 0": lambda n: 256 * (n < 8),
    "sum(cuda.match_all_sync(FULL, n))": lambda n: 0,
}


def _lanes_of(run, expressions, size):
    lines = "".join(f"    out[{row}, n] = {text}\n" for row, text in enumerate(expressions))
    kernel = defined(f"def kernel(out):\n    n = cuda.grid(1)\n{lines}", FULL=FULL)
    out = np.zeros((len(expressions), size))
    run(kernel, 1, size, out, warp_size=size)
    return dict(zip(expressions, out.tolist(), strict=True))


def test_operations_with_a_mask(run):
    expected = {text: list(map(of_lane, range(32))) for text, of_lane in WITH_MASKS.items()}
    assert _lanes_of(run, WITH_MASKS, 32) == expected


@pytest.mark.parametrize("size", [32, 64])
def test_operations_without_a_mask(run, size):
    last = size - 1
    cases = {
        "warp.lane + warp.size": lambda n: n + size,
        "warp.any(n == 5) if n % 2 else warp.any(n == 5)": lambda n: n % 2,
        "warp.all(n < 8) if n < 8 else warp.all(n < 9)": lambda n: n < 8,
        "warp.ballot(n % 2) >> (warp.size - 4)": lambda n: 0b1010,
        "warp.shuffle(n, warp.size - 1 - n)": lambda n: last - n,
        "warp.shuffle_up(n, 1)": lambda n: max(n - 1, 0),
        "warp.shuffle_down(np.uint8(n), 1)": lambda n: min(n + 1, last),
        "warp.shuffle_xor(n % 2 == 0, 1)": lambda n: n % 2,
        "warp.sum(n * 0.5) if n < 5 else warp.sum(True)": lambda n: 5 if n < 5 else size - 5,
        "warp.min(n) if n > 2 else warp.max(np.float32(n))": lambda n: 3 if n > 2 else 2,
    }
    expected = {text: list(map(of_lane, range(size))) for text, of_lane in cases.items()}
    assert _lanes_of(run, cases, size) == expected


def test_lanes_that_break_in_the_same_pass_are_together(run):
    def function(n):
        for i in range(4):
            if n // 3 == i:
                together = warp.sum(1)
                break
        else:
            together = 100 * warp.sum(1)
        return together + 1000 * warp.sum(1)

    assert per_thread(run, function, 14) == [14003] * 12 + [14200] * 2


def test_lanes_rejoin_after_a_continue_and_after_a_return(run):
    def early(n):
        for i in range(3):
            if n == i:
                return warp.sum(1)
        return 10 * warp.sum(1)

    def function(n):
        total = 0
        for i in range(2):
            total += warp.sum(1)
            if n == i:
                continue
            total += 100 * warp.sum(1)
        return 1000 * total + early(n) + 100 * warp.sum(1)

    assert per_thread(run, function, 5) == [410_501, 410_501, 810_501, 810_520, 810_520]


def test_a_value_that_some_lanes_never_assigned_can_be_shuffled(run):
    def function(n):
        if n == 0:
            value = 7.5
        cuda.syncwarp()
        return cuda.shfl_sync(FULL, value, 0)

    assert per_thread(run, function, 4, float) == [7.5] * 4


def test_a_spin_lock_within_a_warp(run):
    def kernel(lock, total):
        while cuda.atomic.cas(lock, 0, 0, 1) != 0:
            cuda.nanosleep(10)
        total[0] += cuda.threadIdx.x
        cuda.threadfence()
        cuda.atomic.exch(lock, 0, 0)

    total = np.zeros(1, np.int64)
    run(kernel, 1, 5, np.zeros(1, np.int32), total)
    assert total[0] == 10

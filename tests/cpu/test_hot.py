"""Each of hot code's transformations, where it must act and where it must not."""

import ctypes
import mmap
from contextlib import nullcontext

import numpy as np
import pytest
from cpu.heating import heating

import lanewise
from lanewise import cuda
from lanewise.types import float32, int32

N = 64 * 40


def opcodes(made):
    return [op.opcode.name for op in made[-1].kernel.body.walk()]


def hot(kernel, configuration, *arguments):
    """Runs a fresh copy on copies of the arguments, and gives it with its hot code."""
    launch = cuda.jit(kernel)[configuration]
    with heating() as made:
        launch(*(x.copy() if isinstance(x, np.ndarray) else x for x in arguments))
    return launch, made


def smooth(n, x, out):
    i = cuda.grid(1)
    if 0 < i < n - 1:
        out[i] = x[i - 1] + x[i + 1]


def test_a_typical_block_has_no_guard_or_check_and_the_others_still_do():
    x, out = np.arange(N, dtype=np.float32), np.zeros(N, np.float32)
    launch, made = hot(smooth, (40, 64), N, x, out)
    assert {"if", "check"}.isdisjoint(opcodes(made))
    launch(N, x, out)
    np.testing.assert_array_equal(out, np.pad(2 * x[1:-1], 1))
    with pytest.raises(lanewise.KernelError, match=r"(?s)index 1000 .*thread \(41, 0, 0\)"):
        launch(N, x[:1000], out)


def test_a_long_launch_heats_a_kernel_and_a_short_one_does_not():
    kernel = cuda.jit(smooth)
    x, out = np.ones((2, 1 << 22), np.float32)
    for _ in range(20):
        kernel[4, 256](1024, x, out)
    (variant,) = kernel._loaded.values()
    assert variant.hot is None
    for _ in range(4):
        kernel[x.size // 256, 256](x.size, x, out)
    assert variant.hot is not None and (out[1:-1] == 2).all()


def test_a_small_size_is_baked_in_only_until_it_changes():
    def sum_rows(x, out):
        i = cuda.grid(1)
        for k in range(x.shape[1]):
            out[i] += x[i, k]

    launch = cuda.jit(sum_rows)[40, 64]
    with heating() as made:
        for width, compilations in (3, 1), (3, 1), (5, 2), (7, 2), (3, 2):
            launch(np.ones((N, width), np.int32), out := np.zeros(N, np.int32))
            assert (out == width).all() and len(made) == compilations
            assert ("loop" in opcodes(made)) == (compilations == 2)


def test_a_grid_stride_loop_goes_outside_the_warps_and_is_prefetched():
    def total(x, out):
        own = 0
        for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
            own += x[i]
        out[cuda.grid(1)] = own

    x, out = np.arange(N * 20), np.zeros(N, np.int64)
    launch, made = hot(total, (20, 128), x, out)
    assert {"barrier", "prefetch"} <= set(opcodes(made))
    launch(x, out)
    np.testing.assert_array_equal(out, x.reshape(20, N).sum(axis=0))


@pytest.mark.parametrize("offset", [0, 1])
def test_stores_go_around_the_caches_whether_aligned_or_not(offset):
    x, room = np.arange(N, dtype=np.float32), np.zeros(N + 32, np.float32)
    aligned = room[-room.ctypes.data % 64 // 4 :]
    launch = cuda.jit(smooth)[40, 64]
    with heating() as made:
        launch(N, x, aligned[:N])
    assert "stream" in opcodes(made)
    aligned[:] = 0
    launch(N, x, out := aligned[offset : N + offset])
    np.testing.assert_array_equal(out, np.pad(2 * x[1:-1], 1))


def test_lanes_follow_the_y_axis_and_faults_name_the_launchs_thread():
    def look_up(table, keys, out):
        i, j = cuda.grid(2)
        out[i, j] = table[keys[i, j]]

    table, keys = np.arange(9), np.ones((24, 32), np.int64)
    launch, made = hot(look_up, ((3, 2), (8, 16)), table, keys, keys.copy())
    assert made[0].kernel.block == (16, 8, 1)
    keys[13, 27] = 9
    with pytest.raises(lanewise.KernelError, match=r"block \(1, 1, 0\), thread \(5, 11, 0\)"):
        launch(table, keys, keys.copy())


@pytest.mark.parametrize("distance", [3, 4])
def test_a_check_that_a_remainder_guards_goes_only_if_every_thread_passes_it(distance):
    def spaced(x, out):
        board, t = cuda.shared.array(64, int32), cuda.threadIdx.x
        board[t] = t
        cuda.syncthreads()
        if t % 4 == 0:
            if x[0]:
                out[cuda.grid(1)] = board[t + distance]

    launch, made = hot(spaced, (40, 64), np.zeros(1, np.int32), out := np.zeros(N, np.int32))
    assert ("check" in opcodes(made)) == (distance == 4)
    with pytest.raises(lanewise.KernelError) if distance == 4 else nullcontext():
        launch(np.ones(1, np.int32), out)
    assert distance == 4 or (out[:64:4] == np.arange(3, 64, 4)).all()


def test_a_flat_index_runs_row_by_row():
    def flip(x, out):
        i = cuda.grid(1)
        if i < x.size:
            out[x.shape[0] - 1 - i // x.shape[1], i % x.shape[1]] = i

    launch, made = hot(flip, (40, 64), *np.zeros((2, 50, 51), np.int32))
    assert "loop" in opcodes(made)
    for shape in (50, 51), (500, 5), (2, 1200), (7, 0):
        launch(np.zeros(shape, np.int32), out := np.zeros(shape, np.int32))
        np.testing.assert_array_equal(out[::-1].ravel(), np.arange(out.size))


def test_ragged_rows_run_one_thread_at_a_time_and_are_still_checked():
    def sum_rows(starts, columns, x, out):
        row = cuda.grid(1)
        for j in range(starts[row], starts[row + 1]):
            out[row] += x[columns[j]]

    starts, columns, x = np.arange(N + 1) * 3, np.arange(3 * N) % 7 - 3, np.arange(4)
    launch, made = hot(sum_rows, (40, 64), starts, columns, x, np.zeros(N, np.int64))
    assert made[0].kernel.warp_size == 1
    launch(starts, columns, x, out := np.zeros(N, np.int64))
    np.testing.assert_array_equal(out, x[columns].reshape(N, 3).sum(axis=1))
    with pytest.raises(lanewise.KernelError, match=r"index 100 .*`columns`"):
        launch(starts, columns[:100], x, out)
    with pytest.raises(lanewise.KernelError, match="`x`"):
        launch(starts, columns, x[:2], out)


def test_lanes_that_talk_without_a_barrier_stay_in_lockstep():
    def pass_along(starts, x, out):
        board, t, i = cuda.shared.array(64, int32), cuda.threadIdx.x, cuda.grid(1)
        own = 0
        for j in range(starts[i], starts[i + 1]):
            own += x[x[j]]
        board[t] = own + t
        out[i] = board[t ^ 1]

    arguments = np.arange(N + 1), np.zeros(N, np.int64), np.zeros(N, np.int64)
    launch, made = hot(pass_along, (40, 64), *arguments)
    launch(*arguments)
    assert made[0].kernel.warp_size >= 32
    np.testing.assert_array_equal(arguments[2], np.arange(N) % 64 ^ 1)


@pytest.mark.parametrize("reads_back", [False, True])
def test_atomics_are_tallied_unless_their_array_is_read(reads_back):
    def count(keys, bins, seen):
        i = cuda.grid(1)
        cuda.atomic.add(bins, keys[i], 1)
        if reads_back:
            seen[i] = bins[keys[i]]

    keys, bins, seen = np.arange(N) * 512 % 3000, np.zeros(3000, np.int32), np.zeros(N, np.int32)
    launch, made = hot(count, (40, 64), keys, bins, seen)
    launch(keys, bins, seen)
    assert ("tally" in opcodes(made)) != reads_back
    np.testing.assert_array_equal(bins, np.bincount(keys, minlength=3000))
    assert seen.all() == reads_back


def test_a_warps_float_atomics_round_one_by_one():
    @cuda.jit
    def add_ones(total, before):
        before[cuda.threadIdx.x] = cuda.atomic.add(total, 0, float32(1))

    total, before = np.full(1, 2**24 - 5, np.float32), np.zeros(32, np.float32)
    add_ones[1, 32](total, before)
    assert total[0] == 2**24
    np.testing.assert_array_equal(before, np.minimum(2**24 - 5 + np.arange(32), 2**24))


WRAPPING = """
extern "C" __global__ void with_sign(int start, int n, float *x) {
    if (threadIdx.x >= n) x[(int)(start + threadIdx.x)] = 1;
}
extern "C" __global__ void far_apart(int start, long long back, float *x) {
    if (threadIdx.x >= 5) x[(int)(start + threadIdx.x) + back] += 1;
}
extern "C" __global__ void without_sign(unsigned start, int n, float *x) {
    if (threadIdx.x >= n) x[start + threadIdx.x] = 1;
}
"""


def test_an_index_that_wraps_within_a_warp_is_taken_as_it_is():
    module, x = lanewise.load(source=WRAPPING), np.zeros(40, np.float32)
    module["without_sign"][1, 32](2**32 - 5, 5, x)
    np.testing.assert_array_equal(x, np.arange(40) < 27)
    module["far_apart"][1, 32](2**31 - 5, 2**31, x)
    np.testing.assert_array_equal(x, 2 * (np.arange(40) < 27))
    with pytest.raises(lanewise.KernelError, match=str(2**32 - 1)):
        module["without_sign"][1, 32](2**32 - 5, 4, x)
    with pytest.raises(lanewise.KernelError, match=str(-(2**31))):
        module["with_sign"][1, 32](2**31 - 5, 5, x)


def smooth_rows(x, out):
    i, level = cuda.grid(1), x.dtype.type(0)
    for k in range(x.shape[1]):
        level = level * x.dtype.type(0.5) + x[i, k]
        out[i, k] = level


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rows_move_in_runs_unless_the_arrays_may_overlap(dtype, monkeypatch):
    # With narrow vectors, one thread at a time would be chosen.
    monkeypatch.setattr("lanewise.backend.cpu.hot.choose_width", lambda *_: 16)
    x = np.random.default_rng(0).integers(0, 4, (N, 19)).astype(dtype)
    wanted, out = x.copy(), np.zeros_like(x)
    for k in range(1, 19):
        wanted[:, k] += wanted[:, k - 1] / 2
    launch, made = hot(smooth_rows, (40, 64), x, out)
    assert {"load_run", "store_run", "prefetch"} <= {*opcodes(made)}
    launch(x, out)
    np.testing.assert_array_equal(out, wanted)

    shared = np.ones((N, 20), dtype)
    with heating() as made:
        cuda.jit(smooth_rows)[40, 64](shared[:, :-1], shared[:, 1:])
    assert {"load_run", "store_run"}.isdisjoint(opcodes(made))
    np.testing.assert_allclose(shared[-1, 1:], 1.5 ** np.arange(19), 1e-6)


@pytest.mark.parametrize(("dtype", "stride"), [("u1", 1), ("f4", 1), ("f4", 3), ("f8", 2)])
def test_a_partial_warp_reads_no_page_but_those_of_its_active_lanes(dtype, stride):
    def copy(x, out):
        i = cuda.grid(1)
        if i >= 5 and (i - 5) * stride < len(x):
            out[i] = x[(i - 5) * stride]

    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8).reshape(3, -1)
    for page in pages[0], pages[2]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), page.size, 0) == 0
    x = pages[1].view(dtype)
    x[:] = np.arange(len(x)) % 100
    out = np.zeros(len(x[::stride]) + 5, dtype)
    with heating():
        cuda.jit(copy).forall(len(out), 64)(x, out)
    np.testing.assert_array_equal(out[5:], x[::stride])


def test_stores_to_every_channel_of_a_pixel_are_joined():
    def invert(image, out):
        i = cuda.grid(1)
        for channel in range(3):
            out[i, 2 - channel] = 255 - image[i, channel]

    image = np.random.default_rng(0).integers(0, 256, (N, 3), np.uint8)
    launch, made = hot(invert, (40, 64), image, out := np.zeros_like(image))
    assert "store" not in opcodes(made) and "store_run" in opcodes(made)
    launch(image, out)
    np.testing.assert_array_equal(out, 255 - image[:, ::-1])

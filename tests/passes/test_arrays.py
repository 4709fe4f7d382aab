"""The passes on local arrays fire where they should, and only there. See `marked`."""

from passes.marked import for_gpu, marked

from lanewise import cuda
from lanewise.types import float32, int32


@marked
def test_an_array_goes_to_registers(x, out, counts, n):
    window = cuda.local.array(4, float32)  # +registers
    for i in range(cuda.threadIdx.x, cuda.threadIdx.x + 4):  # +unroll
        window[i - cuda.threadIdx.x] = x[i]
    out[cuda.grid(1)] = window[0] - window[3]


@marked
def test_an_array_with_a_variable_index_stays_in_memory(x, out, counts, n):
    window = cuda.local.array(40, float32)  # !registers
    for i in range(40):
        window[i] = x[i] + 1
    out[cuda.grid(1)] = window[cuda.threadIdx.x % 40]


@marked
def test_an_array_bounds_the_loop_that_fills_it(x, out, counts, n):
    i, row = cuda.grid(1), cuda.local.array(24, float32)  # +registers
    for k in range(n):
        row[k] = x[i + k]  # +array-bound
    for k in range(n):
        out[i] = out[i] * 2 + row[k]


@marked
def test_a_walk_backward_from_anywhere_has_constant_indices(x, out, counts, n):
    i, row = cuda.grid(1), cuda.local.array(8, float32)  # +registers
    for k in range(8):
        row[k] = x[i + k]
    for k in range(n - 1, -1, -1):
        out[i] = out[i] * 2 + row[k]  # +array-bound


@marked
def test_a_guarded_store_bounds_nothing(x, out, counts, n):
    i, row = cuda.grid(1), cuda.local.array(4, float32)
    for k in range(n * 3):
        if x[k] < 1:
            row[k] = x[i]  # -array-bound
        out[i] += row[0]


@marked
def test_a_ring_is_unrolled_by_its_size(x, out, counts, n):
    i, ring = cuda.grid(1), cuda.local.array(3, float32)  # +registers
    ring[0] = ring[1] = ring[2] = 0
    for k in range(n * 2):  # +period
        ring[k % 3] = x[i + k]
        out[i] += ring[(k + 1) % 3]


@marked
def test_two_arrays_that_swap_stay_in_registers(x, out, counts, n):
    i, old = cuda.grid(1), cuda.local.array(2, float32)  # +registers
    new = cuda.local.array(2, float32)  # +registers
    old[0], old[1] = x[i], 1
    for _ in range(n):  # +period
        new[0], new[1] = old[0] + old[1], old[0]
        old, new = new, old
    out[i] = old[0]


@marked
def test_a_small_array_takes_any_index(x, out, counts, n):
    i, bins = cuda.grid(1), cuda.local.array(4, int32)  # +registers
    bins[0] = bins[1] = bins[2] = bins[3] = 0
    for k in range(n):  # -period
        bins[int32(x[i + k]) % 4] += 1
    out[i] = bins[i % 4]


@for_gpu
def test_rows_of_three_take_any_index(x, out, counts, n):
    i, points = cuda.grid(1), cuda.local.array((3, 3), float32)  # +registers
    for k in range(9):
        points[k // 3, k % 3] = x[i + k] + 1
    out[i] = points[int(x[i]) % 3 + n * n * n * n - 625, 0]


@marked
def test_a_table_of_constants_is_shared(x, out, counts, n):
    squares = cuda.local.array(32, int32)
    for k in range(32):
        squares[k] = k * k
    out[cuda.grid(1)] = squares[cuda.laneid]  # +table


@marked
def test_a_table_that_changes_is_not_shared(x, out, counts, n):
    i, squares = cuda.grid(1), cuda.local.array(32, int32)
    for k in range(32):
        squares[k] = k * k
    if i % 2:
        squares[3] = 0
    out[i] = squares[cuda.laneid]  # -table

"""The passes on loops fire where they should, and only there. See `marked`."""

from passes.marked import arguments, for_gpu, marked

from lanewise import cuda, warp
from lanewise.types import float32, int32


@marked
def test_a_guard_becomes_a_bound(x, out, counts, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if k * 64 + t < x.size:  # +guard
            out[cuda.grid(1)] += x[k * 64 + t]  # +bounds


@marked
def test_a_guard_with_work_beside_it_stays(x, out, counts, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if k * 64 + t < x.size:  # -guard
            out[cuda.grid(1)] += x[k * 64 + t]
        out[cuda.grid(1)] += 1


@marked
def test_a_guard_that_may_hold_again_stays(x, out, counts, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if k * 2**62 + t < 7:  # -guard
            out[cuda.grid(1)] += x[k]


@marked
def test_a_while_loop_gets_a_count(x, out, counts, n):
    k = 0
    while k < n:  # +normalize
        out[cuda.grid(1)] += x[k]
        k += 2


@marked
def test_a_step_that_may_be_zero_is_tested_first(x, out, counts, n):
    k = 0
    while k < x.size:  # +normalize +strength
        out[cuda.grid(1)] += x[k]
        k += n


@for_gpu
def test_a_row_that_starts_anywhere_is_tested_for_its_sign_once(x, out, counts, n):
    i = cuda.grid(1)
    first = int32(x[i]) - 3
    for j in range(first, first + n):  # +normalize
        out[i] += x[j]


@marked
def test_a_variable_stride_needs_no_division(x, out, counts, n):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):  # +strength
        out[cuda.grid(1)] += x[i]


@marked
def test_a_long_loop_is_not_unrolled(x, out, counts, n):
    for i in range(100):  # -unroll
        out[cuda.grid(1)] += x[i]


@marked
def test_a_band_bounds_both_ends(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(x.size):
        if abs(k - i) <= 2:  # +guard
            out[i] += x[k]


@marked
def test_a_late_start_stays_beside_a_vote(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n * 9):
        if k >= i:  # -guard
            out[i] += warp.sum(1)


@marked
def test_a_remainder_becomes_the_step(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(x.size):
        if k % 32 == cuda.laneid:  # +guard
            out[i] += x[k]


@marked
def test_first_and_last_passes_are_peeled(x, out, counts, n):
    total = float32(0)
    for k in range(n):
        if k == 0:  # +peel
            total = x[7]
        total += x[k]
        if k == n - 1:  # +peel
            out[cuda.grid(1)] = total


@marked
def test_a_flag_for_the_first_pass_is_peeled(x, out, counts, n):
    is_first = True
    for k in range(n):
        if is_first:  # +peel
            out[cuda.grid(1)] = x[9]
        is_first = False
        out[cuda.grid(1)] += x[k]


@marked
def test_a_loop_is_not_split_where_lanes_would_part(x, out, counts, n):
    i = cuda.grid(1)
    for k in range(n):
        if k < i:  # -peel
            out[i] += x[k]
        out[i] *= 2


@marked
def test_a_divided_counter_becomes_two(x, out, counts, n):
    for t in range(n * 7):
        out[cuda.grid(1)] += x[t // n * 40 + t % n]  # +division


@marked
def test_a_divisor_of_each_lanes_own_makes_no_nest(x, out, counts, n):
    i = cuda.grid(1)
    for t in range(n * 7):
        out[i] += x[t // (i + 1)]  # -division


@for_gpu
def test_it_gets_a_reciprocal_instead(x, out, counts, n):
    i = cuda.grid(1)
    for t in range(380, x.size):
        out[i] += x[t // i] + x[t % i]  # +division


@marked
def test_a_search_keeps_its_answer_once_its_ends_are_bounded(x, out, counts, n):
    low, high = 0, x.size
    while low < high:
        middle = (low + high) // 2
        if x[middle] < cuda.grid(1):
            low = middle + 1
        else:
            high = middle
    out[cuda.grid(1)] = low


@marked
def test_a_maximum_is_carried_as_float32(x, out, counts, n):
    top = 0.0
    for k in range(n):  # +narrow
        top = max(top, x[k])
    out[cuda.grid(1)] = top


@marked
def test_a_sum_stays_float64(x, out, counts, n):
    total = 0.0
    for k in range(n):  # -narrow
        total += x[k] / 3
    out[cuda.grid(1)] = total


@marked
def test_a_hash_is_carried_in_32_bits(x, out, counts, n):
    h = cuda.grid(1)
    for _ in range(n):  # +narrow
        h = (h * 1664525 + 12345) % 2**32  # +narrow
        h ^= h >> 13
    out[cuda.grid(1)] = h


def test_values_that_start_alike_and_go_on_alike_are_carried_once():
    @cuda.jit
    def kernel(x, out, counts, n):
        total = last = other = 0.0
        for k in range(n):
            other = last
            total = last = total * 0.5 + x[k]
        out[0], out[1], out[2] = total, last, other

    x, out, *rest = arguments()
    kernel[1, 1](x, out, *rest)
    sums = [sum(x[k] / 2 ** (end - k) for k in range(end + 1)) for end in (4, 4, 3)]
    assert out[:3].tolist() == sums
    (head,) = (
        line for line in kernel[1, 1].compile(x, out, *rest).ir.split("\n") if "loop" in line
    )
    assert head.count("0.0:f64") == 2

"""The passes on branches fire where they should, and only there. See `marked`."""

from passes.marked import arguments, for_gpu, marked

from lanewise import cuda, warp
from lanewise.types import float32, int32, uint32


@marked
def test_a_uniform_branch_leaves_its_loop(x, out, counts, n):
    for k in range(n):
        if n > 3:  # +unswitch
            out[cuda.grid(1)] += x[k]


@marked
def test_a_divergent_branch_stays_beside_its_vote(x, out, counts, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if t % 2 == 0:  # -unswitch
            out[cuda.grid(1)] += x[k]
        out[cuda.grid(1)] += warp.sum(1)


@marked
def test_a_warp_uniform_branch_stays_beside_its_barrier(x, out, counts, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if t < 32:  # -unswitch
            out[cuda.grid(1)] += x[k]
        cuda.syncthreads()


@marked
def test_votes_in_twin_arms_are_not_merged(x, out, counts, n):
    t = cuda.threadIdx.x
    if t % 4 == 0:
        count = warp.sum(int32(1))
    else:
        count = warp.sum(int32(1))
    out[cuda.grid(1)] = count


@for_gpu
def test_the_interior_has_no_border_tests(x, out, counts, n):
    i, total = cuda.grid(1), float32(0)
    for k in range(-3, 4):
        if 0 <= i + k < n * 20:  # +interior
            total += x[i + k]
    out[i] = total


@for_gpu
def test_a_test_that_splits_most_warps_makes_no_interior(x, out, counts, n):
    i, total = cuda.grid(1), float32(0)
    for k in range(-3, 4):
        if 0 <= cuda.laneid + k < 32:  # -interior
            total += x[i + k + 3]
    out[i] = total


@for_gpu
def test_an_outer_clamp_goes_only_with_the_inner_one(x, out, counts, n):
    i, total = cuda.grid(1), float32(0)
    low = max(i - 9, 0)
    if n > 0:
        for k in range(5):
            total += x[min(low, n * 20 + k)] + x[min(i + k, n * 20)]
    out[i] = total


@for_gpu
def test_a_full_tile_has_no_tail_test(x, out, counts, n):
    first = cuda.blockIdx.x * 256 + cuda.threadIdx.x
    for k in range(4):  # +interior
        if first + 64 * k >= x.size:
            break
        out[cuda.grid(1)] += x[first + 64 * k]


@for_gpu
def test_twin_loops_are_merged(x, out, counts, n):
    i, total = cuda.grid(1), float32(0)
    if i % 3 == 0:  # +twins
        for k in range(n):
            total = total * float32(0.5) + x[i + k]
    else:
        for k in range(n):
            total = total * float32(0.25) + x[i + k + 100]
    out[i] = total


@for_gpu
def test_twin_loops_with_votes_stay_apart(x, out, counts, n):
    i, total = cuda.grid(1), float32(0)
    if i % 3 == 0:  # -twins
        for k in range(n):
            total += warp.sum(x[i + k])
    else:
        for k in range(n):
            total += warp.sum(x[i + k + 100])
    out[i] = total


@for_gpu
def test_a_full_tile_is_not_merged_with_the_tail_again(x, out, counts, n):
    i = cuda.grid(1)
    for _ in range(4):  # +interior -twins
        if i >= n * 20:
            return
        out[i] = -x[i]
        i += 64


def test_a_direction_is_chosen_before_the_loop():
    @cuda.jit
    def kernel(x, out, counts, n):
        i = cuda.grid(1)
        for k in range(n):
            out[i] += x[uint32(i + (k if i % 2 else n - k))]

    before, _, loop = kernel[2, 64].compile(*arguments()).ir.partition("loop")
    assert "select" in before and "select" not in loop

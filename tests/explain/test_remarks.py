"""What still costs: each cause is found at its line, and its cure leaves nothing to say."""

import linecache

import numpy as np
import pytest

import lanewise
from lanewise import cuda
from lanewise.explain import compare, explain
from lanewise.types import float32

pytestmark = pytest.mark.usefixtures("without_numba")

N = 2048
rng = np.random.default_rng(0)
X, OUT = rng.random((2, N), np.float32)
ORDER = rng.permutation(N).astype(np.uint32)


def costs(kernel, *arguments, block=256, shared=0):
    report = explain(kernel[N // 256, block, 0, shared], *arguments, blocks=2)
    assert report.ours.counted
    return {note.kind: linecache.getline(*note.location) for note in report.costs}


@cuda.jit
def scale(x, factor, out):
    i = cuda.grid(1)
    out[i] = x[i] * factor


@cuda.jit
def take(x, order, out):
    i = cuda.grid(1)
    out[i] = x[order[i]]


def test_float64_that_creeps_in():
    assert "x[i] * factor" in costs(scale, X, 0.1, OUT)["float64"]
    assert costs(scale, X.astype(np.float64), 0.1, OUT.astype(np.float64)) == {}


def test_a_stride_and_a_ragged_block():
    column = np.zeros((N, 16), np.float32)[:, 0]
    assert costs(scale, column, np.float32(2), OUT, block=40).keys() == {"stride", "block"}


def test_a_gather_depends_on_the_data():
    assert "x[order[i]]" in costs(take, X, ORDER, OUT)["gather"]
    assert costs(take, X, np.sort(ORDER), OUT) == {}


def test_bank_conflicts():
    @cuda.jit
    def turn(x, pitch, out):
        tile = cuda.shared.array(8 * 32 * 33, float32)
        t = cuda.threadIdx.x
        tile[t * pitch] = x[cuda.grid(1)]
        cuda.syncthreads()
        out[cuda.grid(1)] = tile[(t ^ 32) * pitch]

    assert "pitch]" in costs(turn, X, 32, OUT)["bank-conflict"]
    assert costs(turn, X, 33, OUT) == {}


def test_divergence():
    @cuda.jit
    def settle(x, steps, out):
        i = cuda.grid(1)
        v = x[i]
        for _ in range(steps[i]):
            v = v * v + x[i]
        out[i] = v

    assert "range(steps[i])" in costs(settle, X, ORDER % 16 * (ORDER % 17), OUT)["divergence"]
    assert costs(settle, X, np.arange(N, dtype=np.uint32) // 32 + 20, OUT) == {}


def test_colliding_atomics_and_a_silenced_line():
    @cuda.jit
    def total(x, out):
        cuda.atomic.add(out, 0, x[cuda.grid(1)])
        cuda.atomic.add(out, 1, x[cuda.grid(1)])  # lanewise: ignore
        cuda.atomic.add(out, 2, x[cuda.grid(1)])  # lanewise: ignore[stack, atomics]
        cuda.atomic.add(out, 3, x[cuda.grid(1)])  # lanewise: ignore[stack]

    before = OUT.copy()
    (note,) = explain(total[8, 256], X, OUT).costs
    first = total.location.line + 2
    assert (note.kind, [x.line for x in (note, *note.also)]) == ("atomics", [first, first + 3])
    np.testing.assert_array_equal(OUT, before)


def test_an_array_that_stays_on_the_stack():
    @cuda.jit
    def tally(order, out):
        bins, i = cuda.local.array(256, float32), cuda.grid(1)
        for k in range(out.size):
            bins[order[k] * i & 255] += 1
        out[i] = bins[i & 255]

    assert "bins[order[k]" in costs(tally, ORDER, OUT)["stack"]


def test_a_step_of_occupancy_that_is_just_missed():
    fits_three = 76_800
    assert "occupancy" in costs(scale, X, np.float32(2), OUT, shared=fits_three + 512)
    assert "occupancy" not in costs(scale, X, np.float32(2), OUT, shared=fits_three)


SOURCE = """
__constant__ int stride;
extern "C" __global__ void __maxnreg__(24) crowded(const float* x, float* out, int n) {
    float sums[40] = {};
    for (int r = 0; r < n; ++r)
        for (int k = 0; k < 40; ++k) sums[k] = sums[k] * x[r] + x[k + threadIdx.x];
    for (int k = 0; k < 40; ++k) out[k * 32 + threadIdx.x] = sums[k];
}
extern "C" __global__ void hop(const float* x, float* out) {
    out[threadIdx.x] = x[threadIdx.x * stride];
}
extern "C" __global__ void guarded(const float* x, float* out, int n) {
    float s = 0;
    for (int r = 0; r < n; ++r)
        if (r < 12) s += x[r * 32 + threadIdx.x];
    out[threadIdx.x] = s;
}
extern "C" __global__ void bounded(const float* x, float* out, int n) {
    float s = 0;
    for (int r = 0; r < min(n, 12); ++r) s += x[r * 32 + threadIdx.x];
    out[threadIdx.x] = s;
}
"""


@pytest.fixture(scope="module")
def module():
    return lanewise.load(source=SOURCE)


def test_a_spill(module):
    report = explain(module["crowded"][1, 32], X, OUT, 20)
    assert report.ours.resources.spill_bytes and "spill" in {x.kind for x in report.costs}


def test_a_modules_variables_are_those_of_the_launch(module):
    module.variable("stride", np.int32)[0] = 64
    report = explain(module["hop"][1, 32], X, OUT)
    (note,) = report.costs
    assert (note.kind, note.line) == ("stride", 10) and "256 bytes apart" in note.message
    # A mean over the load and the store.
    assert report.profile.lines[note.location].sectors == (32 + 4) / 2


def test_why_one_spelling_is_slower(module):
    slow, fast = (explain(module[x][1, 32], X, OUT, 200) for x in ("guarded", "bounded"))
    comparison = compare(slow, fast)
    ((report, note),) = comparison.reasons
    assert (report, note.kind, note.line) == (slow, "guard", 15)
    assert "Under nvcc, `guarded` does" in comparison.verdicts[0]
    assert slow.vendor.work > 1.5 * fast.vendor.work and slow.ours.work < 1.1 * fast.ours.work
    assert compare(fast, slow).reasons == comparison.reasons
    assert compare(fast, fast).verdicts[-1] == "Under Lanewise, the two are the same code."

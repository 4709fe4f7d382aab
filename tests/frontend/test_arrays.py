"""Indices, views and slices of arrays with any strides, and the arrays that a kernel makes."""

import numpy as np
import pytest

from lanewise import cuda, types
from lanewise.errors import KernelError
from tests.frontend.support import assert_like_python, defined, per_thread, values_of

TABLE = np.arange(12, dtype=np.float32).reshape(3, 4)

LAYOUTS = {
    "rows": lambda: np.arange(20).reshape(4, 5),
    "columns": lambda: np.arange(20).reshape(5, 4).T,
    "gaps": lambda: np.arange(120).reshape(8, 15)[::-2, 1::3],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reading_agrees_with_numpy(run, layout):
    expressions = [
        *("a[1, 2]", "a[-1][-n]", "a[(n, 1)]", "a[:, n][3]", "a.T[4, 1]", "a[..., 1][n]"),
        *("a[1:, ::-1][0, 0]", "a[-n:][1, 1]", "a[None, n][0, 3]", "a.flat[7]", "a.flat[-n]"),
        *("a.size", "a.ndim", "len(a)", "a.shape[-1]", "a.strides[0]", "a.nbytes", "a[9:].size"),
        *("a.transpose(1, 0)[n, 3]", "a[n].ravel()[1]", "a.sum()", "a[1:3, 1].prod()", "a.mean()"),
        *("a.max()", "np.min(a[n])", "max(a[:, 1])", "sum(a[0])", "a.all()", "a[1].any()"),
        *("7 in a", "n in a[3]"),
    ]
    a = LAYOUTS[layout]()
    expected = {text: eval(text, {"a": a, "n": 2, "np": np}) for text in expressions}
    assert values_of(run, expressions, float, a=a, n=2) == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_writing_agrees_with_numpy(run, layout):
    def kernel(a, b):
        a[0, -1] = 100
        a[1][2] += 50
        a[2, 1::2] = -1
        a[:2, 0] = b[1:3]
        a[3, :2] = 7, 8
        a[2:, 3:] *= b[:1]
        row = a[1]
        row -= 3
        a[0, 1], a[0, 2] = a[0, 2], a[0, 1]
        a.flat[11] = 42
        np.maximum(a[0], a[1], out=a[0])
        np.subtract(a[3], b[0], a[3])
        b[2:].fill(5)

    assert_like_python(run, kernel, LAYOUTS[layout](), np.array([2, 3, 4, 6]))


def test_slices_with_bounds_known_only_at_run_time(run):
    def kernel(a, bounds, out):
        i = cuda.grid(1)
        start, stop, step = bounds[i]
        for x in a[start:stop:step]:
            out[i] = out[i] * 10 + x

    a, edges = np.arange(1, 6), (-9, -2, 0, 3, 5, 9)
    bounds = np.array([(x, y, step) for x in edges for y in edges for step in (1, 2, -1, -3)])
    out = np.zeros(len(bounds), np.int64)
    run(kernel, 1, len(bounds), a, bounds, out)
    assert out.tolist() == [int("".join(map(str, [0, *a[slice(*row)]]))) for row in bounds]


@pytest.mark.parametrize("step", [1, -1])
def test_a_slice_may_be_shifted_onto_itself(run, step):
    def kernel(a):
        a[0, 1:] = a[0, :-1]
        a[1, :-2] = a[1, 2:]
        a[1:] += a[:-1]

    assert_like_python(run, kernel, np.arange(15).reshape(3, 5)[::step, ::step])


def test_iteration_gives_rows_and_elements(run):
    def kernel(a, weights, out):
        for i, row in enumerate(a):
            for x, w in zip(row, weights, strict=False):
                out[i] += x * w
        for x in a.T.flat:
            out[0] = out[0] * 2 + x

    assert_like_python(run, kernel, TABLE, np.array([1, 2, 3]), np.zeros(3))


def test_reshape_and_view_share_the_bytes(run):
    def kernel(a, n):
        a.reshape(n, -1)[1, 2] = 77
        a.reshape((2, n, 2)).ravel()[1] = 88
        a[2].view(np.uint8)[4] = 1

    assert_like_python(run, kernel, np.arange(12, dtype=np.int32).reshape(3, 4), 3)


def test_arrays_of_truth_values_and_with_no_axes(run):
    def kernel(flags, cell):
        flags[0] = cell[()] * 0.5
        flags[1] = not flags[2]
        cell[()] = flags[0] + 1

    assert_like_python(run, kernel, np.array([False, True, True]), np.array(1))


def test_lanes_may_hold_different_arrays(run):
    def kernel(a, b, out):
        i = cuda.grid(1)
        scratch = cuda.local.array(1, np.int64)
        scratch[0] = 50
        for _ in range(i):
            a, b = b, a
        chosen = scratch if i == 2 else a
        out[i] = chosen[-1] + len(chosen)

    out = np.zeros(4, np.int64)
    run(kernel, 1, 4, np.array([1, 10]), np.array([1, 2, 20]), out)
    assert out.tolist() == [12, 23, 51, 23]


def test_each_thread_and_each_call_has_its_own_local_array(run):
    def filled(value):
        scratch = cuda.local.array(shape=(2, 2), dtype="int32")
        scratch[:] = value
        return scratch

    def function(n):
        first, second = filled(n), filled(10)
        return first[n % 2, 1] + second[0, 0]

    assert per_thread(run, function, 4) == [10, 11, 12, 13]


def test_constant_arrays(run):
    def function(n):
        return cuda.const.array_like(TABLE)[n % 3, -1] + TABLE[1][n]

    assert per_thread(run, function, 4, float) == [7, 12, 17, 10]


def test_dynamic_shared_arrays_are_views_of_the_same_bytes(run):
    def function(n):
        words = cuda.shared.array(0, types.uint32)
        halves = cuda.shared.array(0, np.uint16)[2:]
        words[n] = n + 0x70000
        cuda.syncthreads()
        return halves[n] + 100 * len(words)

    assert per_thread(run, function, 3, shared_bytes=22) == [501, 507, 502]


def test_cache_hints_are_plain_accesses(run):
    def kernel(a):
        cuda.stcs(a, (0, 1), cuda.ldcg(a, (1, -1)))

    a = np.array([[1, 2], [3, 4]])
    run(kernel, 1, 1, a)
    assert a.tolist() == [[1, 4], [3, 4]]


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("a[0, n] = 1", "index 4 is out of bounds for axis 1 of `a` with size 4"),
        ("a[-n, 0] = 1", "axis 0 of `a`"),
        ("a[0, 1:][n - 1] = 1", "axis 1 of a slice of `a`"),
        ("a.flat[n * 3] = 1", "index 12"),
        ("a[0, 0] = (1, 2)[n]", "a tuple"),
        ("cuda.atomic.add(a, (n, 0), 1)", "axis 0 of `a`"),
        ("tile = cuda.shared.array(4, np.int32); tile[n] = 1", "axis 0 of `tile`"),
        ("for x, y in zip(a, a.T, strict=True): x[0] = 1", "differ in length"),
        ("a[0] = a[1, :2]", "differ in length"),
        ("a[0] = a[0, ::-1]", "overlap"),
        ("a[:2, :2] = a[:2, :2].T", "overlap"),
        ("a[:, :] -= a[0]", "overlap"),
        ("a.T[1:, 1:] = a.T[:-1, :-1]", "overlap"),
        ("a.reshape(n, n)[3, 3] = 1", "number of elements"),
        ("a.reshape(n * 2**60 + 3, 4)[5, 0] = 1", "number of elements"),
        ("a.reshape(-n, 1 - n)[0, 0] = 1", "number of elements"),
        ("a.T.ravel()[0] = 1", "contiguous"),
        ("a[:, ::2].view(np.int8)[0, 0] = 1", "contiguous"),
        ("a[0, 0] = a[n:].max()", "empty"),
    ],
)
def test_a_bad_access_faults_and_writes_nothing(run, statement, problem):
    whole = np.zeros((9, 4), np.int32)
    with pytest.raises(KernelError, match=problem) as raised:
        run(defined(f"def kernel(a, n):\n    {statement}"), 1, 1, whole[3:6], 4)
    assert raised.value.location.line == 2
    assert not whole.any()

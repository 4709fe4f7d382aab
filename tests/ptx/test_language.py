"""What C++ kernels can do, and how they are found and called."""

import math
import pickle

import numpy as np
import pytest
from ptx.support import KERNELS, line_of, module

import lanewise
from lanewise import CompileError, KernelError, LaunchError


@pytest.fixture
def m():
    return module("language.cu")


def ints(*numbers):
    return np.array(numbers, np.int32)


def test_kernels_go_by_plain_demangled_and_mangled_names(m):
    assert m["scale<float, 2>"] is m["scale<float,2>"] is m["_Z5scaleIfLi2EEvPT_"]
    assert m["inner::twice(int*)"] is not m["inner::twice(float*)"]
    assert {"scale<int, 3>", "inner::twice(int*)", "weigh"} <= set(m)
    with pytest.raises(CompileError, match=r"several kernels(.|\n)*twice\(float\*\)"):
        m["twice"]
    with pytest.raises(CompileError, match=r"no kernel `wiegh`(.|\n)*; weigh;"):
        m["wiegh"]


def test_a_template_is_instantiated_by_naming_it(m):
    x = np.arange(4.0)
    m["scale<double, 5>"][1, 4](x)
    assert x.tolist() == [0, 5, 10, 15]


def test_each_target_has_its_own_architecture(m):
    x = ints(0)
    m["architecture"][1, 1](x)
    assert x[0] == 800
    assert ", 900;" in m["architecture"][1, 1].compile(x, target="sm_90").asm


def test_python_numbers_convert_to_the_parameters_types(m):
    given, out = [True, -3, 65535, -7, 2**32 - 1, -(2**40), 2**63, 0.5, 3], np.zeros(9)
    m["scalars"][1, 9](out, *given)
    assert out.tolist() == given


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(1),), "takes 2 arguments, not 1"),
        (
            (np.zeros(1), np.int64(0)),
            "is a numpy.int64, but the kernel takes an integer of 4 bytes",
        ),
        ((np.zeros(1), np.float32(0)), "takes an integer"),
        ((np.zeros(1), np.zeros(1)), "is an array"),
        ((np.zeros(1), 2**31), "does not fit"),
        ((np.zeros(1), 0.5), "must be int32"),
        ((4096, 0), "takes a pointer"),
        (([1.0], 0), "is a list"),
    ],
)
def test_wrong_arguments_are_refused(m, arguments, message):
    m["overrun"][1, 1](np.zeros(1), 0)
    with pytest.raises(LaunchError, match=message):
        m["overrun"][1, 1](*arguments)


def test_launch_bounds_hold(m):
    with pytest.raises(LaunchError, match="launch bounds of 64 threads"):
        m["bounded"][1, 65](ints(0))


def test_variables_are_shared_with_python(m):
    weights, total, x = m.variable("weights", np.float32), m.variable("total"), np.ones(4, "f4")
    assert weights.tolist() == [1, 2, 3, 4] and total == 5
    weights[3], m.variable("squares", np.int32)[2] = 10, 6
    m["weigh"][1, 4](x)
    assert x.tolist() == [1, 2, 3, 10] and total == 5 + 4 * 6


def test_dynamic_shared_memory_is_as_large_as_the_launch_says(m):
    x = np.arange(40, dtype=np.int32)
    m["reverse"][1, 40, 0, 160](x)
    assert x.tolist() == list(range(39, -1, -1))
    with pytest.raises(KernelError, match="index 39 is out of bounds for `staged`"):
        m["reverse"][1, 40, 0, 156](x)


def test_a_struct_is_a_record(m):
    fields = [("tag", "i1"), ("slope", "f8"), ("offsets", "f4", 3)]
    record, out = np.array((-2, 1.5, [10, 20, 30]), np.dtype(fields, align=True))[()], np.zeros(3)
    m["by_value"][1, 3](record, out)
    assert out.tolist() == [7, 18, 27] and record["offsets"][1] == 20
    with pytest.raises(LaunchError, match=r"21 bytes long(.|\n)*align=True"):
        m["by_value"][1, 3](np.zeros(1, fields)[0], out)


def test_a_struct_with_a_pointer_is_a_tuple(m):
    x = np.zeros(4, np.float32)
    m["through_view"][1, 8]((np.int32(3), x))
    assert x.tolist() == [3, 3, 3, 0]


def test_none_is_a_null_pointer(m):
    out = ints(0, 0)
    m["optional"][1, 2](None, out)
    assert out.tolist() == [-1, -1]
    m["optional"][1, 2](ints(4, 5), out)
    assert out.tolist() == [4, 5]
    with pytest.raises(KernelError, match="in no variable or array"):
        m["overrun"][1, 1](None, 0)


def test_pointers_in_memory_lead_only_to_exposed_arrays(m):
    rows, out = [np.full(2, n, np.float32) for n in (3, 4)], np.zeros(2, np.float32)
    table = np.array([row.ctypes.data for row in rows])
    with pytest.raises(KernelError, match="expose"):
        m["gather_rows"][1, 2](table, out)
    m.expose(*rows)
    m["gather_rows"][1, 2](table, out)
    assert out.tolist() == [3, 4]


def test_a_pointer_may_move_among_arrays_and_spaces(m):
    a, b = np.arange(32, dtype=np.int32), np.zeros(32, np.int32)
    first = a.copy()
    m["ping_pong"][1, 32](a, b, 4)
    assert (a == np.roll(first, -3) + 3).all() and (b == np.roll(first, -4) + 4).all()


def test_a_pointer_walks_an_array(m):
    x, out = np.random.default_rng(0).permutation(60).astype(np.int32), np.zeros(40, np.int32)
    m["walk"][1, 40](x, 50, out)
    for start, found in enumerate(out):
        visited = [0, start]
        while (following := visited[-1] + 1 + x[visited[-1]] % 4) < 50:
            visited.append(following)
        assert found == max(visited, key=x.__getitem__)


def test_memory_is_untyped(m):
    x, out = np.array([1.5, -2, 3e9, 0.1], np.float32), np.zeros(16, np.uint8)
    m["reinterpret"][1, 16](x, out)
    assert out.tobytes() == x.tobytes()


def test_virtual_calls(m):
    x = ints(4, 5, 6, 7)
    m["virtual_calls"][1, 4](x)
    assert x.tolist() == [16, 15, 36, 21]


def test_recursion(m):
    x = np.arange(12, dtype=np.int32)
    m["recursive"][1, 12](x)
    assert x.tolist() == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]


def test_each_recursive_call_has_its_own_arrays(m):
    x = np.random.default_rng(0).integers(0, 99, (16, 16), np.int32)
    expected = [sorted(row[: n + 1]) + row[n + 1 :] for n, row in enumerate(x.tolist())]
    m["sort_rows"][1, 16](x)
    assert x.tolist() == expected


def test_recursion_that_is_too_deep_faults(m):
    m["deep"][1, 1](ints(400))
    with pytest.raises(KernelError, match="bytes of stack"):
        m["deep"][1, 1](ints(100_000))


def test_the_heap_lasts_between_launches_and_is_reused(m):
    strips, out = np.zeros(80, np.int64), np.zeros((2, 40), np.int32)
    seen = set()
    for _ in range(4):
        m["make_strips"][2, 40](strips)
        m["use_strips"][2, 40](strips, out)
        assert (out == 10 * np.arange(40)).all()
        seen.update(strips.tolist())
    assert 80 <= len(seen) <= 160


def test_printf(m, capfd):
    m["report"][1, 2](np.frombuffer("né\0".encode(), np.uint8), 2.25)
    assert capfd.readouterr().out.splitlines() == [
        *(f"{-t}|7   |002.2|10000000000|k|   né|ab|%" for t in (0, 1)),
        "[  ab][cd  ][  2.25]",
        "[ab  ][cd  ][  2.25]",
    ]


def test_a_failed_assertion_names_its_line(m):
    m["insist"][1, 3](ints(0, 1, 2))
    with pytest.raises(KernelError, match=r"x\[threadIdx.x\] < 3") as caught:
        m["insist"][1, 3](ints(0, 3, 2))
    assert caught.value.location.line == line_of("language.cu", "The failing line")
    assert caught.value.thread == (1, 0, 0)


@pytest.mark.parametrize("at", [-1, 6, 2**30])
@pytest.mark.parametrize("shape", [(6,), (2, 3), (3, 1, 2)])
def test_raw_pointers_are_checked(m, shape, at):
    x = np.zeros(shape, np.float32)
    m["overrun"][1, 1](x, 5)
    with pytest.raises(KernelError, match="argument 1 with size 6") as caught:
        m["overrun"][1, 1](x, at)
    assert caught.value.index == at
    where = str(KERNELS / "language.cu"), line_of("language.cu", "The faulting line")
    assert caught.value.location == where


def test_a_pointer_reaches_from_an_arrays_lowest_element_to_its_highest(m):
    x = np.zeros((4, 6), np.float32)
    views = {"reversed": (x[::-1, ::2], -18, 4), "broadcast": (x[0, :1], 0, 0)}
    for view, lowest, highest in views.values():
        for at in lowest, highest:
            m["overrun"][1, 1](view, at)
        for at in lowest - 1, highest + 1:
            with pytest.raises(KernelError):
                m["overrun"][1, 1](view, at)
    for empty in x[:0], x[:, :0], x[0, :0]:
        with pytest.raises(KernelError, match="size 0"):
            m["overrun"][1, 1](empty, 0)


def test_shared_arrays_are_checked(m):
    with pytest.raises(KernelError, match="index 4 is out of bounds for `small`"):
        m["overrun_shared"][1, 4](ints(4))


def test_a_delay_on_the_clock_ends(m):
    waited = np.zeros(1, np.int64)
    m["delay"][1, 1](waited)
    assert 100_000 <= waited[0] < 110_000


def test_the_math_library(m):
    x = np.array([*np.linspace(-9, 9, 60), 1e6, -3e10, 1e30, 1e-20], np.float32)
    out, v = np.zeros((10, 64), np.float32), x.astype(np.float64)
    m["library_math"][1, 64](x, out)
    expected = [np.sin(v), np.cos(v), np.exp(-abs(v)), np.log(abs(v)), abs(v) ** np.float32(0.3)]
    expected += [list(map(math.erf, v)), np.arctan2(v, 2), np.fmod(v, 3), np.tan(v), np.cbrt(v)]
    np.testing.assert_array_max_ulp(out, np.array(expected, np.float32), 4)


def test_the_scratch_array_of_a_library_call_does_not_keep_it_in_a_loop():
    source = """__global__ void k(const double* x, double* out, int n) {
        for (int i = 0; i < n; ++i) out[i * 32 + threadIdx.x] = cos(x[threadIdx.x]) * i; }"""
    x, out = np.geomspace(1e-3, 1e200, 32), np.zeros((3, 32))
    launch = lanewise.load(source=source)["k"][1, 32]
    launch(x, out, 3)
    np.testing.assert_allclose(out, np.outer(range(3), np.cos(x)), rtol=1e-14)
    assert "fma" not in launch.compile(x, out, 3, target="sm_90").ir.rpartition(" loop ")[2]


def test_a_kernel_pickles_with_its_modules_variables():
    module = lanewise.load(
        source="""
        __constant__ int step;
        __device__ int two = 2, *factor = &two;
        template <int N> __global__ void add(int* x) { *x += N * step; }
        __global__ void twice(int* x) { *x *= *factor; }"""
    )
    module.variable("step")[0], x = 5, np.zeros(1, np.int32)
    module["add<3>"][1, 1](x)
    for kernel in pickle.loads(pickle.dumps([module["add<3>"], module["twice"]])):
        kernel[1, 1](x)
    assert x[0] == 60
    module.expose(x)
    with pytest.raises(lanewise.Error, match="each process"):
        pickle.dumps(module)

"""Device functions, closures, globals and signatures."""

import enum
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise.errors
from lanewise import cuda, types
from lanewise.frontend.python import PythonFunction, Signature, parse_signature
from lanewise.ir.signature import ArrayArgument, NoneArgument, ScalarArgument, TupleArgument
from tests.frontend.support import assert_like_python, per_thread

Point = namedtuple("Point", "x y", defaults=[9])
ORIGIN = Point(3, 4)
WEIGHTS = np.arange(6).reshape(2, 3).T
OFFSETS = ((0, 1), (2, 3), (4, 5))
SETTINGS = SimpleNamespace(scale=np.int16(3), mode="double")


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 5


Shape, Size = enum.Enum("Shape", "ROUND FLAT"), enum.Enum("Size", "SMALL LARGE")
Mode, Other = (enum.Enum(name, {"FAST": "fast"}) for name in ("Mode", "Other"))
Rank = enum.IntEnum("Rank", "FIRST")


@pytest.mark.parametrize("given", [Shape.ROUND, Shape.FLAT, Size.SMALL, Colour.RED])
def test_members_of_two_enums_differ(run, given):
    def function(out, given, pair):
        chosen = Shape.ROUND if out[0] == 0 else Shape.FLAT
        out[1:5] = given == chosen, given is Size.SMALL, given == Rank.FIRST, given is Rank.FIRST
        out[5:8] = pair[0] in (Size.LARGE, Shape.ROUND), chosen != Size.SMALL, given.value
        out[8:] = Mode.FAST == Other.FAST, Mode.FAST == Mode.FAST

    assert_like_python(run, function, np.zeros(10, int), given, (given, 1))


def test_defaults_keywords_and_stars(run):
    def affine(x, scale=2, *, shift=1):
        return x * scale + shift

    def total(first, *rest):
        return first + sum(rest)

    def function(n):
        return total(affine(n), affine(n, shift=5), affine(*(n, 3))) + total(n)

    assert per_thread(run, function) == [function(n) for n in range(12)]


def test_a_function_is_typed_anew_for_each_call(run):
    def halved(x):
        return x // 2 if isinstance(x, int) else x / 2

    assert per_thread(run, lambda n: halved(n) + halved(float(n)), 3, float) == [0, 0.5, 2]


def test_functions_take_and_give_views_and_tuples(run):
    def ends(row):
        return row[0], row[-1], row[1:-1]

    def kernel(a):
        first, last, middle = ends(a[1])
        middle[:] = first * last

    assert_like_python(run, kernel, np.arange(12).reshape(3, 4))


def test_inner_functions_see_the_current_variables(run):
    def twice(f, x):
        return f(f(x))

    def function(n):
        def shifted(x, by=n):
            return x + offset + by

        offset = 1
        before = shifted(10)
        offset = 100 * n
        return before + twice(shifted, 0) + twice(lambda x: x * n, 1)

    assert per_thread(run, function) == [function(n) for n in range(12)]


def test_globals_are_constants(run):
    def function(n):
        dx, dy = OFFSETS[n % 3]
        point = Point(dx) if n % 2 else Point(y=dy, x=ORIGIN.y)
        value = point.x * point[1] + WEIGHTS[n % 3, n % 2] * SETTINGS.scale
        if SETTINGS.mode == "double":
            value *= 2
        return value + (Colour.BLUE if n == Colour.RED else 0)

    assert per_thread(run, function) == [function(n) for n in range(12)]


def test_each_closure_keeps_its_own_values(run):
    def scaler(size, dtype):
        def function(n):
            scratch = cuda.local.array(size + 1, dtype)
            scratch[size] = n * 1.5
            return scratch[-1] * len(scratch)

        return function

    assert per_thread(run, scaler(1, np.int32), 3, float) == [0, 2, 6]
    assert per_thread(run, scaler(3, types.float32), 3, float) == [0, 6, 12]


def test_kernels_take_tuples_none_and_defaults(run):
    def kernel(arrays, bias, scale=10):
        source, (out, count) = arrays
        out[0] = source[count] * scale
        if bias is not None:
            out[0] += bias[0]

    out = np.zeros(1)
    run(kernel, 1, 1, (np.arange(3), (out, 2)), None)
    assert out[0] == 20
    run(kernel, 1, 1, (np.arange(3), (out, 2)), np.ones(1), 3)
    assert out[0] == 7


def test_a_signature_converts_the_arguments_and_the_result(run):
    tripled = PythonFunction(lambda x: x * 3, "uint8(int32)")
    assert per_thread(run, lambda n: tripled(n * 50.9), 3) == [0, 150, 303 - 256]


def test_a_numba_device_function_keeps_its_signature(run):
    # Numba cannot make one without a GPU driver.
    class Dispatcher:
        __module__ = "numba.cuda.dispatcher"
        _can_compile = False
        nopython_signatures = (types.int8(types.int32),)
        py_func = staticmethod(lambda x: x * 100)

        def __call__(self): ...

    scaled = Dispatcher()
    assert per_thread(run, lambda n: scaled(n + 0.5), 3) == [0, 100, 200 - 256]


@pytest.mark.parametrize(
    "spelling",
    [
        "void(f4[:, ::1], UniTuple(int32, 2))",
        " none(numba.float32[:, :], Tuple((i4, intc)))",
        types.void(types.Array(types.float32, 2, "C"), types.UniTuple(types.int32, 2)),
    ],
)
def test_spellings_of_a_signature(spelling):
    pair = TupleArgument((ScalarArgument(np.dtype("i4")),) * 2)
    expected = Signature((ArrayArgument(np.dtype("f4"), 2), pair), NoneArgument())
    assert parse_signature(spelling) == expected


@pytest.mark.parametrize("spelling", ["void(", "void(quad)", "int32[", "3", "void(3)", 3, [1]])
def test_a_bad_signature_is_a_compile_error(spelling):
    with pytest.raises(lanewise.errors.CompileError):
        parse_signature(spelling)


def test_kernel_names_refuse_to_run_on_the_host():
    with pytest.raises(lanewise.errors.Error, match="only inside a kernel"):
        cuda.grid(1)

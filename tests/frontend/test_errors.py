"""What a kernel reports: compile errors, `assert`, `raise` and `print`."""

import sys

import numpy as np
import pytest

from lanewise import cuda
from lanewise.errors import CompileError, KernelError
from lanewise.frontend.python import expressions
from tests.frontend.support import defined, per_thread

GLOBALS = {"TABLE": np.arange(3), "LISTED": [1, 2], "DATES": np.zeros(2, "M8[s]")}


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("x = [1, 2]", "a list"),
        ("x = {1: 2}", "a dict"),
        ("x = [i for i in range(n)]", "a comprehension"),
        ("x = sum(i for i in a)", "a generator"),
        ("print(f'{n}')", "an f-string"),
        ("try: pass\n    finally: pass", "`try`"),
        ("with n: pass", "`with`"),
        ("import math", "`import`"),
        ("class Inner: pass", "ClassDef"),
        ("yield n", "`yield`"),
        ("global TABLE; TABLE = n", "a global"),
        ("match a.shape:\n        case (x,): pass", "pattern"),
        ("first, *rest = 1, 2", r"`\*`"),
        ("del a[0]", "deleting"),
        ("a.shape = 3", "an attribute"),
        ("return n", "cannot return int64"),
        ("a[0] = missing", "`missing` is not defined"),
        ("a[0] = late; late = 1", "before it is assigned"),
        ("a[0] = cuda.threadidx.x", "Did you mean `threadIdx`"),
        ("a[0] = a.length", "no attribute `length`"),
        ("a[n / 2] = 1", "must be an integer, not float64"),
        ("a[0, 0] = 1", "too many"),
        ("a[0][0] = 1", "an item of float64"),
        ("a[0] = a", "to 0 axes"),
        ("a[0] = 'text'", "must be a number"),
        ("a[0] = 1j", "complex128"),
        ("a[0] = 2**64", "does not fit"),
        ("a[0] = LISTED[0]", "cannot index a Python `list`"),
        ("a[0] = DATES[0]", "datetime64"),
        ("a[0] = a.shape[1]", "out of range"),
        ("x = a + 1", r"`\+` cannot be applied"),
        ("x = np.sqrt(a)", "cannot make a new array"),
        ("x = np.zeros(3)", "cannot be called"),
        ("x = np.invert(a[0])", "does not take float64"),
        ("x = a[0] << 1", "must be an integer"),
        ("x, y = cuda.grid(1)", "cannot unpack"),
        ("x = cuda.grid(4)", "4 axes"),
        ("x = math.sqrt(1, 2)", "wrong arguments"),
        ("x = a if n else n", "on one path"),
        ("if a: pass", "neither true nor false"),
        ("for x in n: pass", "cannot iterate"),
        ("for x in range(n): a = a[0]", "on one path"),
        ("x = cuda.shared.array(n, np.float32)", "known at compile time"),
        ("x = cuda.local.array(2, 'quad')", "element type"),
        ("x = cuda.const.array_like(a)", "known at compile time"),
        ("TABLE[0] = 1", "constant array"),
        ("cuda.atomic.xor(a, 0, 1)", "does not work on"),
        ("cuda.atomic.add(a[0], 0, 1)", "must be an array"),
        ("raise n", "exception class"),
    ],
)
def test_a_compile_error_gives_the_line_and_a_remedy(run, statement, problem):
    kernel = defined(f"def kernel(a, n):\n    pass\n    {statement}\n", **GLOBALS)
    with pytest.raises(CompileError, match=problem) as raised:
        run(kernel, 1, 1, np.zeros(3), 2)
    heading, source, remedy = str(raised.value).splitlines()
    assert heading.startswith(f"{raised.value.location.file}:3: ")
    assert source.strip() == statement.splitlines()[0]
    assert remedy


def test_running_out_of_stack_is_a_compile_error(translated):
    kernel = defined(f"def kernel(n):\n    x = {'-' * (sys.getrecursionlimit() // 2)}n")
    with pytest.raises(CompileError, match="nested too deeply"):
        translated(kernel, 1)


def test_an_error_in_a_device_function_names_its_line(run):
    def helper(a):
        return a[0.5]

    def kernel(a):
        for _ in range(3):
            a[0] = helper(a)

    with pytest.raises(CompileError, match=r"return a\[0.5\]") as raised:
        run(kernel, 1, 1, np.zeros(1))
    assert raised.value.location == (__file__, helper.__code__.co_firstlineno + 1)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("assert n != 2, 'not two'", "AssertionError: not two"),
        ("if n == 2: raise ValueError('not two')", "ValueError: not two"),
        ("if n == 2: raise IndexError", "IndexError"),
        ("out[n] = 1 // (n - 2)", "ZeroDivisionError"),
        ("out[n] = 1.0 / (n - 2)", "ZeroDivisionError"),
    ],
)
def test_exceptions_act_only_under_debug(run, statement, problem):
    kernel = defined(f"def kernel(out):\n    n = cuda.grid(1)\n    {statement}\n    out[n] = 5")
    out = np.zeros(4)
    run(kernel, 2, 2, out)
    assert out[[0, 1, 3]].tolist() == [5, 5, 5]
    with pytest.raises(KernelError, match=problem) as raised:
        run(kernel, 2, 2, out, debug=True)
    error = raised.value
    assert (error.location.line, error.block, error.thread) == (3, (1, 0, 0), (0, 0, 0))


def test_without_debug_a_raise_ends_its_thread(run):
    def checked(n):
        for i in range(3):
            if n == 2 * i:
                raise ValueError
        return n

    assert per_thread(run, lambda n: 10 + checked(n), 7) == [0, 11, 0, 13, 0, 15, 16]


def test_print(run, capfd):
    def kernel(x):
        if cuda.threadIdx.x == 1:
            print("100%", -3, x, np.uint64(2**64 - 1), x > 0, (1, (2.0,)), cuda.threadIdx)
            print(1, 2, sep="-", end="!\n")
            print()

    run(kernel, 1, 2, np.float32(0.5))
    line = "100% -3 0.500000 18446744073709551615 True (1, (2.000000,)) (1, 0, 0)"
    assert capfd.readouterr().out == f"{line}\n1-2!\n\n"


def test_a_kernel_that_inlining_makes_too_large_is_refused(translated, monkeypatch):
    monkeypatch.setattr(expressions, "MAX_EXPRESSIONS", 2000)
    helpers = "".join(f"def f{n + 1}(v): return f{n}(f{n}(v))\n" for n in range(40))
    kernel = defined(f"def f0(v): return v * v\n{helpers}def kernel(n): print(f40(n))")
    with pytest.raises(CompileError, match="over 2,000 expressions"):
        translated(kernel, 1)


def test_a_tuple_that_keeps_doubling_is_refused(translated):
    with pytest.raises(CompileError, match="a tuple of over"):
        translated(defined("def kernel(n):\n    t = (n,)\n" + "    t = t + t\n" * 60), 1)

"""Functions that call themselves give what Python gives."""

import numpy as np
import pytest

import lanewise
from lanewise import warp
from tests.frontend.support import assert_like_python, per_thread


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def ackermann(m, n=2):
    if m % 3 == 0:
        return n + 1
    return ackermann(m - 1, ackermann(m, n - 1) if n else 1)


def partitions(n, largest=5):
    count = int(n == 0)
    for part in range(1, largest + 1):
        if part > n:
            break
        count += partitions(n - part, part)
    return count


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def halvings(x):
    if x < 1:
        return 0, x
    count, rest = halvings(x / 2)
    return count + 1, rest


def widening(n):
    count, rest = halvings(n)
    return count + int(64 * rest)


@pytest.mark.parametrize("function", [fibonacci, ackermann, partitions, is_even, widening])
def test_each_thread_has_its_own_calls(run, function):
    assert per_thread(run, function, threads=6) == [function(n) for n in range(6)]


def test_views_as_arguments(run):
    def quicksort(a):
        if len(a) > 1:
            below = 0
            for i in range(1, len(a)):
                if a[i] < a[0]:
                    below += 1
                    a[i], a[below] = a[below], a[i]
            a[0], a[below] = a[below], a[0]
            quicksort(a[:below])
            quicksort(a[below + 1 :])

    assert_like_python(run, lambda a: quicksort(a), np.random.default_rng(0).permutation(9))


def test_calls_that_are_too_deep_are_a_fault():
    kernel = lanewise.cuda.jit(lambda n, out: out.fill(is_even(n)))
    with lanewise.options(check=True):
        kernel[1, 1](510, out := np.zeros(1))
    assert out[0] == 1
    with pytest.raises(lanewise.KernelError, match="over 256 deep"):
        kernel[1, 1](512, out)


def test_what_cannot_recur_is_refused(translated):
    def nested(n):
        return (n, nested(n - 1)) if n else (n,)

    def voting(n):
        return warp.any(voting(n - 1)) if n else False

    def kernel(n):
        kernel(n)

    for function, problem in (
        (lambda n: print(len(nested(n))), "on one path|keep changing"),
        (lambda n: print(voting(n)), "cannot have a barrier or a warp operation"),
        (kernel, "a kernel cannot call itself"),
    ):
        with pytest.raises(lanewise.CompileError, match=problem):
            translated(function, 3)

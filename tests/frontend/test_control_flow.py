"""Lanes that take different paths each get the answer that Python gives."""

import random

import numpy as np
import pytest

from lanewise import cuda
from tests.frontend.support import defined, per_thread

CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def elif_chain(n):
    if n < 2:
        r = 10
    elif n % 2:
        r = n * n
    elif 4 <= n < 8:
        return -1
    else:
        r = 7
    return r + 1


@case
def collatz(n):
    steps = 0
    while n > 1:
        n = 3 * n + 1 if n & 1 else n // 2
        steps += 1
    return steps


@case
def ranges(n):
    total = 0
    for i in range(n, -3, -2):
        total += i
    for i in range(20, 3 * n, n - 20):
        total += 100 * i
    for i in reversed(range(1, n, 3)):
        total = 2 * total + i
    return total + len(range(3, n, 2))


@case
def counter_outlives_its_loop(n):
    i = -5
    for i in range(n):
        if i * i > 20:
            break
    return i


@case
def assigning_to_the_counter_changes_no_pass(n):
    total = 0
    for i in range(n):
        i += 10
        n -= 1
        total += i
    return total + n


@case
def break_and_continue(n):
    total = 0
    for i in range(8):
        if i == n:
            continue
        for j in range(i):
            if j > n:
                break
            if (i + j) % 3 == 0:
                continue
            total += j
        if total > 25:
            break
    return total


@case
def for_else(n):
    for d in range(2, n):
        if n % d == 0:
            smallest = d
            break
    else:
        smallest = -n
    return smallest


@case
def while_else_breaks_the_outer_loop(n):
    found = 0
    for i in range(5):
        j = i
        while j < 4:
            j += 1
            if j == n % 6:
                break
        else:
            found += 100
            break
        found += j
    return found


@case
def return_from_nested_loops(n):
    for i in range(4):
        j = 0
        while True:
            if i * j == n:
                return 10 * i + j
            j += 1
            if j == 4:
                break
    return -1


@case
def short_circuits_give_an_operand(n):
    return (n % 3 and n + 10) + 100 * (n % 2 or n % 4 or 7) + 1000 * (not n)


@case
def walrus(n):
    total = 0
    while (n := n // 2) and (digit := n % 3) != 2:
        total += digit + n
    return total


@case
def swaps(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    (c, d), e = (a, b), n
    x = y = c + e
    del c
    return x + y + d


@case
def assigned_only_in_an_earlier_pass(n):
    total = 0
    for i in range(n):
        if i:
            total += previous  # noqa: F821
        previous = i * i  # noqa: F841
    return total


@case
def literal_sequences(n):
    total = 0
    for step in [-1, n, 3]:
        total = 10 * total + step
    for i, (a, b) in enumerate(zip((1, 2, 3), range(n), strict=False), 5):
        total += i * a * b
    for _ in ():
        total = 0
    return total


@case
def membership(n):
    return (
        (n in (1, 5)) + 2 * (n not in {2, 5}) + 4 * (n in range(3, 10, 2)) + 8 * (n in [7, n - 1])
    )


@case
def tuples(n):
    point = (n, n + 1) if n % 2 else (5, -n)
    longer = point + (7, *point)[:2]
    return longer[n % 4] + 100 * (point < (5, 6)) + 1000 * (point == (5, 0)) + len(longer)


@case
def match_on_numbers(n):
    match n % 7:
        case 0:
            return 50
        case 1 | 2 if n > 3:
            r = 60
        case -1 | 3:
            r = 70
        case other if other > 4:
            r = other
        case _:
            r = -1
    return r


def _half_if_even(n):
    if n % 2 == 0:
        return n // 2


@case
def optional_results(n):
    half = _half_if_even(n)
    if half == 0:
        return 99
    return -1 if half is None else half


@pytest.mark.parametrize("function", CASES)
def test_each_lane_agrees_with_python(run, function):
    assert per_thread(run, function) == [function(n) for n in range(12)]


def test_the_right_side_of_a_short_circuit_runs_only_where_it_is_needed(run):
    def kernel(a, out):
        i = cuda.grid(1)
        out[i] = (i < len(a) and a[i] > 1) + 2 * (i >= len(a) or a[i] > 2) + 4 * (4 > i < 3 > a[i])

    out = np.zeros(5, np.int64)
    run(kernel, 1, 5, np.array([1, 2, 3]), out)
    assert out.tolist() == [4, 5, 3, 2, 2]


def test_literal_unroll_takes_items_of_different_types(run):
    def kernel(a, b, out):
        for array in cuda.literal_unroll((a, b, a)):
            out[0] += array.sum()
            if array.ndim == 2:
                break

    out = np.zeros(1)
    run(kernel, 1, 1, np.array([1, 2]), np.full((2, 2), 0.25, np.float32), out)
    assert out[0] == 4


def _random_block(rng, depth, in_loop):
    def test():
        return f"{rng.choice('abn')} % {rng.randint(2, 4)} == {rng.randint(0, 1)}"

    def nested(header, in_loop):
        return [header, *(f"    {line}" for line in _random_block(rng, depth - 1, in_loop))]

    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["if", "if", "for", "while", "assign"]) if depth else "assign"
        counter = f"i{depth}"
        if kind == "assign":
            lines.append(
                f"{rng.choice('ab')} = ({rng.choice('abn')} * 3 + {rng.choice('ab')}) % 97"
            )
        elif kind == "if":
            joined = f" {rng.choice(['and', 'or'])} ".join(test() for _ in range(rng.randint(1, 2)))
            lines += nested(f"if {joined}:", in_loop)
        elif kind == "for":
            lines += nested(f"for {counter} in range({rng.choice('abn')} % 4):", True)
        else:
            loop = nested(f"while ({counter} := {counter} + 1) < 4 and not {test()}:", True)
            lines += [f"{counter} = 0", *loop]
        if kind != "assign" and rng.random() < 0.4:
            lines += nested("else:", in_loop)
    if depth < 3 and rng.random() < 0.4:
        lines.append(rng.choice(["return a - b", *["break", "continue"] * 2 * in_loop]))
    return lines


@pytest.mark.parametrize("seed", range(25))
def test_random_control_flow_agrees_with_python(run, seed):
    body = ["a, b = n + 1, 2", *_random_block(random.Random(seed), 3, False), "return a * 100 + b"]
    function = defined("def kernel(n):\n" + "".join(f"    {line}\n" for line in body))
    assert per_thread(run, function) == [function.py_func(n) for n in range(12)]

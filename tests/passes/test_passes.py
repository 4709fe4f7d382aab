"""Each pass fires where it should, and only there.

A comment `# +kind` asks for a fix of that kind at its line, `# -kind` for none, and `# !kind` for a
remark that something still costs. Every kernel must also do what the interpreter does.
"""

import inspect
import re

import numpy as np
import pytest

from lanewise import cuda, warp
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import parameters_of
from lanewise.runtime.arguments import type_of
from lanewise.runtime.variants import Setting
from lanewise.types import float32, int32

KERNELS = []


def case(function):
    KERNELS.append(cuda.jit(function))


@case
def a_uniform_branch_leaves_its_loop(x, out, n):
    for k in range(n):
        if n > 3:  # +unswitch
            out[cuda.threadIdx.x] += x[k]


@case
def a_divergent_branch_stays_beside_its_vote(x, out, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if t % 2 == 0:  # -unswitch
            out[t] += x[k]
        out[t] += warp.sum(1)


@case
def a_warp_uniform_branch_stays_beside_its_barrier(x, out, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if t < 32:  # -unswitch
            out[t] += x[k]
        cuda.syncthreads()


@case
def a_guard_becomes_a_bound(x, out, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if k * 64 + t < x.size:  # +guard
            out[t] += x[k * 64 + t]  # +bounds


@case
def a_guard_with_work_beside_it_stays(x, out, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if k * 64 + t < x.size:  # -guard
            out[t] += x[k * 64 + t]
        out[t] += 1


@case
def a_guard_that_may_hold_again_stays(x, out, n):
    t = cuda.threadIdx.x
    for k in range(n):
        if k * 2**62 + t < 7:  # -guard
            out[t] += x[k]


@case
def a_while_loop_gets_a_count(x, out, n):
    k = 0
    while k < n:  # +normalize
        out[cuda.threadIdx.x] += x[k]
        k += 2


@case
def a_variable_stride_needs_no_division(x, out, n):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):  # +strength
        out[cuda.threadIdx.x] += x[i]


@case
def invariant_work_leaves_its_loop(x, out, n):
    total = float32(0)
    for _ in range(n):
        first = x[0]  # +invariant
        total += float32(n) / float32(3) + first  # +invariant
    out[cuda.threadIdx.x] = total


@case
def a_load_that_the_loop_overwrites_stays(x, out, n):
    own = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    own[t] = 1
    for k in range(n):
        before = own[t]  # -invariant
        own[(t + k * 64) % 64] = before + x[k]
    out[t] = own[t]


@case
def nothing_is_hoisted_from_a_loop_that_does_not_run(x, out, n):
    for _ in range(n - 5):
        out[cuda.threadIdx.x] += x[n * 1000]


@case
def an_array_goes_to_registers(x, out, n):
    window = cuda.local.array(4, float32)  # +registers
    for i in range(cuda.threadIdx.x, cuda.threadIdx.x + 4):  # +unroll
        window[i - cuda.threadIdx.x] = x[i]
    out[cuda.threadIdx.x] = window[0] - window[3]


@case
def an_array_with_a_variable_index_stays_in_memory(x, out, n):
    window = cuda.local.array(40, float32)  # !registers
    for i in range(40):
        window[i] = x[i] + 1
    out[cuda.threadIdx.x] = window[cuda.threadIdx.x % 40]


@case
def a_long_loop_is_not_unrolled(x, out, n):
    for i in range(100):  # -unroll
        out[cuda.threadIdx.x] += x[i]


@case
def votes_in_twin_arms_are_not_merged(x, out, n):
    t = cuda.threadIdx.x
    if t % 4 == 0:
        count = warp.sum(int32(1))
    else:
        count = warp.sum(int32(1))
    out[t] = count


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_remarks_and_results(kernel):
    x, actual, wanted = np.arange(200, dtype=np.float32), *np.zeros((2, 64), np.float32)
    remarks = {(r.line, r.kind, r.fixed) for r in kernel[1, 64].compile(x, actual, 5).remarks}
    lines, first = inspect.getsourcelines(kernel.py_func)
    for number, line in enumerate(lines, first):
        for sign, kind in re.findall(r"# ([-+!])(\w+)", line):
            assert ((number, kind, sign != "!") in remarks) == (sign != "-"), line

    kernel[1, 64](x, actual, 5)
    arguments, setting = (x, wanted, np.int64(5)), Setting((64, 1, 1), (1, 1, 1), 32, False, "cpu")
    unoptimized = kernel.translate(list(map(type_of, arguments)), setting)
    interpret(unoptimized, (1, 1, 1), parameters_of(arguments))
    np.testing.assert_array_equal(actual, wanted)

"""Optimized native code does what the interpreter does with the unoptimized IR."""

from contextlib import nullcontext

import pytest
from property.generator import generate
from property.oracle import assert_same, expected, seeds, unoptimized

import lanewise
from lanewise.ir.text import parse, to_text
from lanewise.ir.verifier import verify
from lanewise.passes import optimize


@pytest.mark.parametrize("warp_size", [32, 64])
@pytest.mark.parametrize("seed", seeds(quick=60))
def test_native_code_agrees_with_the_interpreter(seed, warp_size):
    case = generate(seed, warp_size)
    wanted, actual = expected(case, warp_size), case.arguments()
    outcome = pytest.raises(lanewise.KernelError) if wanted is None else nullcontext()
    with lanewise.options(warp_size=warp_size), outcome:
        lanewise.cuda.jit(case.function)[case.grid, case.block](*actual)
    if wanted is not None:
        assert_same(case, actual, wanted)


@pytest.mark.parametrize("seed", seeds(quick=60))
def test_each_pass_leaves_valid_ir_that_parses_back(seed):
    kernel = unoptimized(generate(seed), 32)
    verify(kernel)
    optimize(kernel, lambda name, kernel: verify(kernel))
    assert to_text(parse(to_text(kernel))) == to_text(kernel)

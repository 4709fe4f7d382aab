"""The passes keep the results of the kernels that they are for, with and without their facts."""

import functools
from contextlib import nullcontext

import numpy as np
import pytest
from property.idioms import BLOCK, GRID, generate
from property.oracle import defined, seeds

import lanewise
from lanewise import KernelError, cuda
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import parameters_of
from lanewise.ir.verifier import verify
from lanewise.passes import PASSES, optimize
from lanewise.passes.launch_facts import apply_facts
from lanewise.runtime.cpu.launcher import key_of
from lanewise.runtime.variants import Setting, specialize

SEEDS = seeds(quick=40)
LANGUAGES = ["python", "cuda"]


@functools.cache
def cuda_module():
    return lanewise.load(source="".join(generate(seed, "cuda").source for seed in SEEDS))


def kernel_of(case, language):
    if language == "cuda":
        return cuda_module()[case.name]
    return cuda.jit(defined(case.source, case.name))


def variant(kernel, arguments):
    plain = tuple(kernel.accept(arguments).values())
    setting = Setting((BLOCK, 1, 1), (65535,) * 3, 32, False, "cpu")
    return specialize(setting, plain, key_of(plain))


def interpreted(ir, kernel, arguments):
    interpret(ir, (GRID, 1, 1), parameters_of(tuple(kernel.accept(arguments).values())))
    return arguments


def optimized_for_gpu(kernel, arguments, observe):
    """From the CPU's IR, which has no instruction that only a GPU can run."""
    wanted = variant(kernel, arguments)
    ir = kernel.translate_for(wanted)
    ir.max_grid, ir.for_gpu, ir.checked = wanted.setting.max_grid, True, False
    apply_facts(ir, wanted.types, wanted.facts)
    optimize(ir, observe)
    return ir


def assert_same(case, actual, wanted):
    for position, pair in enumerate(zip(actual, wanted, strict=True)):
        np.testing.assert_array_equal(
            *pair, f"argument {position}, {wanted[5:]}, of\n{case.source}"
        )


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("seed", SEEDS)
def test_optimized_code_agrees_with_the_interpreter(seed, language):
    case = generate(seed, language)
    kernel = kernel_of(case, language)
    for launch in 0, 1:
        source = kernel.translate_for(variant(kernel, case.arguments(launch)))
        try:
            wanted = interpreted(source, kernel, case.arguments(launch))
        except KernelError:
            wanted = None
        actual = case.arguments(launch)
        with pytest.raises(KernelError) if wanted is None else nullcontext():
            kernel[GRID, BLOCK](*actual)
        if wanted is not None:
            assert_same(case, actual, wanted)
            actual = case.arguments(launch)
            for_gpu = optimized_for_gpu(kernel, actual, lambda _, ir: verify(ir))
            assert_same(case, interpreted(for_gpu, kernel, actual), wanted)


def test_the_idioms_reach_every_pass():
    unfired = {step.__name__ for step in PASSES}
    for seed in range(600):
        case = generate(seed, "python")
        kernel = kernel_of(case, "python")
        optimized_for_gpu(kernel, case.arguments(0), lambda name, _: unfired.discard(name))
        if not unfired:
            break
    assert unfired == set()

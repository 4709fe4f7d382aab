"""The passes keep the results of the kernels that they are for, with and without their facts."""

import functools
import linecache
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
from property.idioms import BLOCK, GRID, generate
from property.oracle import seeds

import lanewise
from lanewise import KernelError, cuda, types, warp
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import parameters_of
from lanewise.ir.verifier import verify
from lanewise.passes import OBSERVER, PASSES
from lanewise.runtime.cpu.launcher import key_of
from lanewise.runtime.dispatch import specialize
from lanewise.runtime.variants import Setting

SEEDS = seeds(quick=40)
LANGUAGES = ["python", "cuda"]


@functools.cache
def cuda_module():
    return lanewise.load(source="".join(generate(seed, "cuda").source for seed in SEEDS))


def kernel_of(case, language):
    if language == "cuda":
        return cuda_module()[case.name]
    file, namespace = f"<{case.name}>", {"cuda": cuda, "warp": warp} | vars(types)
    linecache.cache[file] = len(case.source), None, case.source.splitlines(True), file
    exec(compile(case.source, file, "exec"), namespace)
    return cuda.jit(namespace[case.name])


def variant(kernel, arguments, target):
    accepted = kernel.accept(arguments)
    plain = tuple(accepted.values())
    setting = Setting((BLOCK, 1, 1), (65535,) * 3, 32, False, target)
    return specialize(setting, plain, key_of(plain)), accepted


def interpreted(ir, kernel, arguments):
    interpret(ir, (GRID, 1, 1), parameters_of(tuple(kernel.accept(arguments).values())))
    return arguments


def optimized(kernel, arguments, target, observe):
    token = OBSERVER.set(observe)
    try:
        return kernel.optimized(*variant(kernel, arguments, target))
    finally:
        OBSERVER.reset(token)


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
        source = kernel.translate_for(variant(kernel, case.arguments(launch), "cpu")[0])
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
            for_gpu = optimized(kernel, actual, "sm_90", lambda _, ir: verify(ir))
            assert_same(case, interpreted(for_gpu, kernel, actual), wanted)


def test_the_idioms_reach_every_pass():
    fired = Counter()
    for seed in range(200):
        case = generate(seed, "python")
        optimized(
            kernel_of(case, "python"),
            case.arguments(0),
            "sm_90",
            lambda name, _: fired.update([name]),
        )
        if all(step.__name__ in fired for step in PASSES):
            return
    pytest.fail(f"none of {[step.__name__ for step in PASSES if step.__name__ not in fired]} fired")

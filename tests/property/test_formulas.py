"""Formulas of every scalar type give NumPy's bits, from either language and by way of our PTX."""

import functools

import pytest
from gpu.support import round_trip
from property.formulas import THREADS, Formula
from property.oracle import defined, seeds

import lanewise

SEEDS = seeds(quick=40)


@functools.cache
def cuda_module():
    source = "".join(Formula(seed).cuda for seed in SEEDS)
    return lanewise.load(source=source, flags=["--fmad=false"])


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
@pytest.mark.parametrize("language", ["python", "cuda"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_formula_gives_numpys_result(seed, language, target):
    formula = Formula(seed)
    if language == "cuda":
        kernel = cuda_module()[formula.name]
    else:
        kernel = lanewise.cuda.jit(defined(formula.python, formula.name))
    arguments = formula.arguments()
    if target == "cpu":
        kernel[1, THREADS](*arguments)
    else:
        round_trip(kernel[1, THREADS], *arguments)
    # As text, all NaNs are equal and the two zeros are not.
    actual, wanted = (list(map(repr, x.tolist())) for x in (arguments[0], formula.result()))
    assert actual == wanted, getattr(formula, language)

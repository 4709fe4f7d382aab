"""Generated kernels do on the CPU what their source does on NumPy, in each of their forms."""

import random

import numpy as np
import pytest
from property.mutation import mutated
from property.oracle import seeds
from triton._C.libtriton import ir
from triton_language import model
from triton_language.generators import Mixture, Routed

import lanewise
from lanewise.backend.triton import to_ttir
from lanewise.frontend.triton import syntax, translate
from lanewise.ir.verifier import verify
from lanewise.passes.tiles import forms
from lanewise.passes.tiles.facts import assume
from lanewise.runtime.triton import internals
from lanewise.runtime.triton.on_cpu import OnCpu
from lanewise.runtime.triton.tensors import facts_of, leaves_of, shown


def assert_as_modelled(case, launch):
    wanted, actual = case.arguments(), case.arguments()
    model.run(case.source, case.grid, wanted)
    launch(*actual)
    for position, pair in enumerate(zip(actual, wanted, strict=True)):
        np.testing.assert_array_equal(*pair, f"argument {position} of\n{case.source}")


def assert_forms_agree(case, folder):
    """Each form is written as TTIR, which Triton must accept, and which is then read and run."""
    function = internals.Function(model.jitted(case.source), None)

    def leaves(arguments):
        return leaves_of(function.bind(shown(arguments), {}))

    ttir = function.source(function.bind(shown(case.arguments()), {})).ttir()
    given, grid = leaves(case.arguments()), (*case.grid, 1, 1)
    kernel, *signature = translate(ttir, internals.LIBRARY)
    assume(kernel, facts_of(given))
    for _ in forms(kernel, registers=Routed.SIZE**2):
        verify(kernel)
        (path := folder / "form.ttir").write_text(text := to_ttir(kernel, *signature))
        ir.load_dialects(context := ir.context())
        ir.parse_mlir_module(str(path), context)
        on_cpu = OnCpu(function, text, [leaf.name for leaf in given])
        assert_as_modelled(case, lambda *x, form=on_cpu: form.run(grid, form.passed(leaves(x))))


@pytest.mark.parametrize("seed", seeds(quick=12))
def test_a_mixture_of_ops_runs_right(seed):
    case = Mixture(seed)
    assert_as_modelled(case, lanewise.adopt(model.jitted(case.source))[case.grid])


@pytest.mark.parametrize("seed", seeds(quick=3))
def test_a_mixture_of_ops_survives_the_way_back_to_triton(seed, tmp_path):
    assert_forms_agree(Mixture(1000 + seed), tmp_path)


@pytest.mark.parametrize("seed", seeds(quick=3))
def test_every_form_of_routed_products_gives_the_same(seed, tmp_path):
    assert_forms_agree(Routed(seed), tmp_path)


@pytest.mark.parametrize("seed", seeds(quick=2))
def test_mutated_ttir_parses_or_is_refused(seed):
    case, rng, refused = Mixture(seed), random.Random(seed), 0
    function = internals.Function(model.jitted(case.source), None)
    ttir = function.source(function.bind(shown(case.arguments()), {})).ttir()
    for _ in range(60):
        try:
            syntax.parse(mutated(ttir, rng))
        except lanewise.CompileError:
            refused += 1
    assert refused

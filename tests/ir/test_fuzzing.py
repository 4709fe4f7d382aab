"""Damaged text gives valid IR, or an error."""

import random

import pytest
from property import generator
from property.mutation import mutated
from property.oracle import seeds, unoptimized

from lanewise import CompileError
from lanewise.ir.text import parse, to_text


@pytest.mark.parametrize("seed", seeds(quick=4))
def test_mutated_ir_is_refused_or_prints_again(seed):
    rng, text, refused = random.Random(seed), to_text(unoptimized(generator.generate(seed), 32)), 0
    for _ in range(60):
        try:
            printed = to_text(parse(mutated(text, rng)))
        except CompileError:
            refused += 1
        else:
            assert to_text(parse(printed)) == printed
    assert refused

"""Hot code does what the interpreter does with the unoptimized IR, whatever it has guessed."""

import random
from contextlib import nullcontext, suppress

import pytest
from cpu import indexing
from cpu.heating import at_random, heating
from property import generator
from property.oracle import assert_same, expected, seeds, unoptimized

import lanewise
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import parameters_of


def check(launch, case, actual, wanted):
    with pytest.raises(lanewise.KernelError) if wanted is None else nullcontext():
        launch(*actual)
    if wanted is not None:
        assert_same(case, actual, wanted)


@pytest.mark.parametrize("seed", seeds(quick=12))
def test_any_kernel(seed):
    case = generator.generate(seed)
    wanted, launch = expected(case, 32), lanewise.cuda.jit(case.function)[case.grid, case.block]
    with heating(), at_random(random.Random(seed)), suppress(lanewise.KernelError):
        launch(*case.arguments())
    check(launch, case, case.arguments(), wanted)


def interpreted(case, number):
    arguments = case.arguments(number)
    with suppress(lanewise.KernelError):
        interpret(unoptimized(case, 32), (*case.grid, 1), parameters_of(arguments))
        return arguments


@pytest.mark.parametrize("seed", seeds(quick=40))
def test_indexing_in_launches_like_and_unlike_the_first(seed):
    case = indexing.generate(seed)
    launch = lanewise.cuda.jit(case.function)[case.grid, case.block]
    with heating(), at_random(random.Random(seed)), suppress(lanewise.KernelError):
        launch(*case.arguments())
    for number in range(3):
        check(launch, case, case.arguments(number), interpreted(case, number))

"""Hot code does what the interpreter does with the unoptimized IR."""

from contextlib import nullcontext, suppress

import pytest
from cpu.heating import heating
from property.generator import generate
from property.oracle import assert_same, expected, seeds

import lanewise


@pytest.mark.parametrize("seed", seeds(quick=30))
def test_any_kernel(seed):
    case = generate(seed)
    wanted, actual = expected(case, 32), case.arguments()
    outcome = pytest.raises(lanewise.KernelError) if wanted is None else nullcontext()
    launch = lanewise.cuda.jit(case.function)[case.grid, case.block]
    with heating(), suppress(lanewise.KernelError):
        launch(*case.arguments())
    with outcome:
        launch(*actual)
    if wanted is not None:
        assert_same(case, actual, wanted)

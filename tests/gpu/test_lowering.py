"""What the GPU back ends do to the IR, checked on the interpreter with random kernels."""

import numpy as np
import pytest
from property.generator import generate
from property.oracle import assert_same, expected, seeds, unoptimized

from lanewise.backend.amd.instructions import Amd
from lanewise.backend.gpu.code import GpuOptions
from lanewise.backend.gpu.lowering import lower
from lanewise.backend.nvidia.instructions import Nvidia
from lanewise.ir import ops
from lanewise.ir.interpreter import interpret
from lanewise.ir.interpreter.warp import Warp
from lanewise.ir.signature import parameters_of
from lanewise.ir.verifier import verify
from lanewise.passes import optimize

TARGETS = {"sm_75": (Nvidia, 32), "gfx942": (Amd, 64)}


@pytest.fixture
def hardware_shuffles(monkeypatch):
    """Once called, a shuffle from a lane that takes no part gives rubbish, as on a GPU."""
    exact = Warp._exchanged

    def exchanged(warp, op, operands, named):
        result = exact(warp, op, operands, named)
        if op.opcode is not ops.SHUFFLE:
            return result
        source = ops.source_lanes(op.attribute, operands[2], warp.size)
        return np.where(np.isin(source, named), result, 0x5EEDED)

    return lambda: monkeypatch.setattr(Warp, "_exchanged", exchanged)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", seeds(quick=5))
def test_a_lowered_kernel_has_no_implicit_mask_and_the_same_results(
    seed, target, hardware_shuffles
):
    vendor, warp_size = TARGETS[target]
    case = generate(seed, warp_size)
    wanted, actual = expected(case, warp_size), case.arguments()
    kernel = unoptimized(case, warp_size)
    kernel.for_gpu, kernel.checked = True, False
    optimize(kernel)
    lower(vendor(target, kernel, GpuOptions()))
    verify(kernel)
    assert not {ops.ACTIVEMASK, ops.REDUCE, ops.CHECK} & {op.opcode for op in kernel.body.walk()}
    if wanted is not None:
        hardware_shuffles()
        interpret(kernel, (case.grid, 1, 1), parameters_of(actual))
        assert_same(case, actual, wanted)

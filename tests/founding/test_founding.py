"""The spellings of each founding problem give the same answer and the same optimized IR."""

import numpy as np
import pytest
from founding import spellings

import lanewise
from examples import sgemm_bounds

rng = np.random.default_rng(0)


def code(kernel, grid, block, *arguments):
    """The optimized IR, without the line that holds the kernel's name."""
    return kernel[grid, block].compile(*arguments).ir.partition("\n")[2]


def fixes(kernel, grid, block, *arguments):
    return {
        remark.kind for remark in kernel[grid, block].compile(*arguments).remarks if remark.fixed
    }


def test_where_a_branch_stands():
    x, mode = rng.random((37, 768), np.float32), np.array([0, 1, 0], np.int32)
    expected = np.where(np.repeat(mode, 256) == 0, x.sum(0), (x * x).sum(0))
    out = np.empty(768, np.float32)
    launch = 3, 256, x, mode, out
    for kernel in spellings.branch_outside, spellings.branch_inside:
        out[:] = np.nan
        kernel[3, 256](x, mode, out)
        np.testing.assert_allclose(out, expected, rtol=1e-5)
    assert code(spellings.branch_inside, *launch) == code(spellings.branch_outside, *launch)
    assert "unswitch" in fixes(spellings.branch_inside, *launch)


def test_a_guard_that_entails_the_loop_condition():
    rows = rng.random((3, spellings.WIDTH), np.float32)
    padded = np.pad(rows, ((0, 0), (0, -spellings.WIDTH % 256)))
    expected = padded.reshape(3, -1, 256).cumsum(1, np.float32)[:, -1]
    partial = np.empty((3, 256), np.float32)
    launch = 3, 256, rows, partial
    kernels = spellings.guarded, spellings.entailed, spellings.strided
    for kernel in kernels:
        partial[:] = np.nan
        kernel[3, 256](rows, partial)
        np.testing.assert_array_equal(partial, expected)
        assert code(kernel, *launch) == code(spellings.strided, *launch)
    assert "guard" in fixes(spellings.guarded, *launch)


@pytest.mark.parametrize("warp_size", [32, 64])
@pytest.mark.parametrize("kernel", [spellings.ballot_per_arm, spellings.ballot_before_break])
def test_a_vote_covers_the_lanes_that_the_source_brings_to_it(kernel, warp_size):
    out = np.zeros(32, np.uint32)
    with lanewise.options(warp_size=warp_size):
        kernel[1, 32](out)
    assert out.tolist() == [0x55555555, 0xAAAAAAAA] * 16


def test_loop_bounds_that_depend_on_the_thread():
    a, b = rng.random((256, 24), np.float32), rng.random((24, 128), np.float32)
    c = np.full((256, 128), np.nan, np.float32)
    sgemm_bounds.thread_bounds[(1, 2), (16, 16)](a, b, c)
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    kernels = sgemm_bounds.from_zero, sgemm_bounds.thread_bounds
    first, second = (kernel[(1, 2), (16, 16)].compile(a, b, c) for kernel in kernels)
    assert first.ir == second.ir
    assert first.binary == second.binary
    assert second.resources.stack_bytes == 0

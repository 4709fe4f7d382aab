"""Founding problem 1, and the other forms that Triton's back ends are given."""

from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl
from ml_dtypes import bfloat16

import lanewise
from benchmarks.triton_routed_ffn import branch_inside, branch_outside
from lanewise.runtime.triton import internals
from lanewise.runtime.triton.kernels import bind
from lanewise.runtime.triton.on_gpu import describe_named
from lanewise.runtime.triton.tensors import shown

SPELLINGS = [lanewise.adopt(kernel) for kernel in (branch_outside, branch_inside)]
SIZE = 128


def ffn_arguments():
    numbers = np.random.default_rng(0)
    x, *weights = (numbers.standard_normal((5, SIZE, SIZE)) / 3).astype(bfloat16)
    return [x, *weights, np.zeros(SIZE, np.int8), np.zeros((SIZE, SIZE), bfloat16), SIZE, SIZE]


def fixes(compiled):
    return {remark.kind for remark in compiled.remarks if remark.fixed}


@pytest.mark.parametrize("kernel", SPELLINGS)
@pytest.mark.parametrize("routes", [(0,), (1,), (0, 1)])
def test_a_row_sees_only_its_own_expert(kernel, routes):
    x, *weights, route, out, _, _ = arguments = ffn_arguments()
    route[:] = np.random.default_rng(1).choice(routes, SIZE)
    weights[2 * (1 - routes[0])][5, 7] = np.inf
    kernel[2, 2](*arguments, BM=64, BN=64, BK=32)
    with np.errstate(all="ignore"):
        products = x.astype(np.float32) @ np.array(weights, np.float32).mT
        gate, up = np.where(route[:, None], products[2:], products[:2])
        wanted = gate / (1 + np.exp(-gate)) * up
    assert np.isfinite(out[route == routes[0]].astype(np.float32)).all()
    np.testing.assert_allclose(out.astype(np.float32), wanted, rtol=1e-2, atol=1e-4)


def compile_both(target, rows, columns, warps):
    tiles = {"BM": rows, "BN": columns, "BK": 32, "num_warps": warps}
    return [x[1, 1].compile(*ffn_arguments(), target=target, **tiles) for x in SPELLINGS]


def test_both_spellings_are_pipelined_without_spills_on_sm_90():
    outside, inside = compile_both("sm_90", 128, 128, 8)
    assert outside.resources == inside.resources and outside.origin == inside.origin == "lanewise"
    assert (inside.resources.stack_bytes, inside.resources.spill_bytes) == (0, 0)
    assert inside.resources.shared_bytes <= 72 * 1024
    assert inside.asm.count("cp.async.cg") >= 3 * 3 and "ld.global.v4" not in inside.asm
    assert fixes(inside) >= {"unswitch", "where", "fission", "merge"}


def test_both_spellings_compile_alike_for_amd():
    outside, inside = compile_both("gfx942", 32, 32, 2)
    assert outside.resources == inside.resources and "v_mfma" in inside.asm


def test_no_store_comes_before_a_loop_that_may_read_it():
    arguments = ffn_arguments()
    arguments[6] = arguments[0]
    compiled = SPELLINGS[0][1, 1].compile(*arguments, BM=16, BN=16, BK=16)
    assert [x.fixed for x in compiled.remarks if x.kind == "fission"] == [False]


@triton.jit
def ragged_product(a, b, out, K):
    span = tl.arange(0, 32)
    at, total = span[:, None] * 32 + span[None, :], tl.zeros((32, 32), tl.float32)
    k = 0
    while k < K:
        left = tl.load(a + at + k * 32, (k + span < K)[None, :], 0.0)
        right = tl.load(b + at + k * 32, (k + span < K)[:, None], 0.0)
        total = tl.dot(left, right, total)
        k += 32
    tl.store(out + at, total)


def test_a_while_loop_is_pipelined_and_its_last_pass_peeled():
    a, b, out = np.zeros((3, 64, 32), np.float16)
    kernel = lanewise.adopt(ragged_product)
    variants = kernel.on_target("sm_80")
    call = bind(variants.function, shown((a, b, out, 50)), {})
    own, _, peeled = variants[call].candidates(variants[call].facts(call))
    assert "peel" in fixes(peeled.form) and peeled.stalls < own.stalls
    compiled = kernel[(1,)].compile(a, b, out, 50, target="sm_80")
    assert compiled.origin == "lanewise" and "cp.async" in compiled.asm
    assert compiled.parameters[0] is a and compiled.parameters[3].dtype == np.int32
    assert compiled.asm.count(".param .u") == len(compiled.parameters)


@triton.jit
def scale(x, factor):
    at = tl.arange(0, 128)
    tl.store(x + at, tl.load(x + at) * factor)


def test_a_launch_on_a_gpu_goes_through_tritons_launcher(monkeypatch):
    """The driver is a mock, which sees what would be loaded and launched."""
    loaded, launched = [], []
    target, shared_bytes = describe_named("sm_80")
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 77,
        get_current_target=lambda: target,
        launcher_cls=lambda source, metadata: lambda *given: launched.append(given),
        utils=SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": shared_bytes},
            load_binary=lambda name, code, *_: loaded.append(code) or (1, 2, 8, 0, 1024),
        ),
    )
    monkeypatch.setattr(internals.driver, "_active", driver)
    tensor = SimpleNamespace(is_cuda=True, dtype="float32", data_ptr=lambda: 4096)
    kernel = lanewise.adopt(scale)
    with lanewise.options(device=None):
        handles = [kernel[3, 2](tensor, factor) for factor in (0.5, 2.0)]
    handles[0].module = None
    assert loaded == [kernel[(1,)].compile(tensor, 0.5, target="sm_80").binary]
    assert [(*x[:4], *x[-2:]) for x in launched] == [(3, 2, 1, 77, tensor, f) for f in (0.5, 2.0)]

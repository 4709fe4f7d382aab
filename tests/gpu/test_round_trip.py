"""The PTX that we emit gives the right results: imported again on the CPU, and on any GPU."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from founding import spellings
from gpu.support import aligned, round_trip
from property.generator import generate
from property.oracle import assert_same, expected, seeds

import lanewise
from benchmarks.workloads import python_kernels
from benchmarks.workloads.cases import CASES
from lanewise import cuda
from lanewise.backend.nvidia import ARCHITECTURES

KERNELS = Path(__file__).parents[1] / "ptx" / "kernels"


@cache
def workloads():
    sources = (f"namespace of_{case.name} {{\n{case.source.read_text()}}}" for case in CASES)
    return lanewise.load(source="\n".join(sources))


@pytest.mark.parametrize("seed", seeds(quick=6))
def test_random_kernels_agree_with_the_interpreter(seed, run):
    case = generate(seed, 32)
    wanted, actual = expected(case, 32), case.arguments()
    launch = cuda.jit(case.function)[case.grid, case.block]
    if wanted is None:
        with lanewise.options(check=True), pytest.raises(lanewise.KernelError):
            run(launch, *actual)
    else:
        run(launch, *actual)
        assert_same(case, actual, wanted)


@pytest.mark.parametrize("language", ["python", "cuda"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_workloads_match_their_references(case, language, run):
    kernel = getattr(python_kernels, case.name) if language == "python" else workloads()[case.name]
    arguments = case.arguments(case.small)
    wanted = case.reference(*arguments)
    compiled = run(kernel[case.grid(case.small), case.block], *arguments)
    assert case.accepts(arguments, wanted)
    assert compiled.resources.stack_bytes == 0 and "trap" not in compiled.asm


@pytest.mark.parametrize("kernel", [spellings.ballot_per_arm, spellings.ballot_before_break])
def test_each_vote_covers_its_own_arm(kernel, run):
    out = np.zeros(32, np.uint32)
    assert "activemask" not in run(kernel[1, 32], out).asm
    assert out.tolist() == [0x55555555, 0xAAAAAAAA] * 16


def test_lanes_that_leave_a_loop_together_see_each_other(run):
    module, x = lanewise.load(KERNELS / "leave_loop.cu"), np.arange(32, dtype=np.int32) ** 3 // 5
    peers = [sum(1 << n for n in range(32) if (x[n] ^ own) & 3 == 0) for own in x]
    for name in module:
        out = np.zeros(32, np.uint32)
        assert run(module[name][1, 32], x, out).origin == "lanewise"
        assert out.tolist() == peers


@cuda.jit
def count_under_a_lock(lock, count):
    while cuda.atomic.cas(lock, 0, 0, 1) != 0:
        pass
    cuda.threadfence()
    count[0] += 1
    cuda.threadfence()
    cuda.atomic.exch(lock, 0, 0)


def test_a_spin_lock_within_a_warp_ends(run):
    lock, count = np.zeros(1, np.int32), np.zeros(1, np.int32)
    run(count_under_a_lock[2, 40], lock, count)
    assert count[0] == 80


@cuda.jit
def log_sum(x, out):
    total = lanewise.warp.sum(x[cuda.threadIdx.x])
    out[cuda.threadIdx.x] = np.log(np.float32(total))


@pytest.mark.parametrize("target", ["sm_75", "sm_120"])
def test_the_oldest_and_the_newest_targets_agree(target):
    x, out = np.arange(32, dtype=np.int32), aligned(np.zeros(32, np.float32), offset=1)
    compiled = round_trip(log_sum[1, 32], x, out, target=target)
    assert f".target {target}" in compiled.asm and compiled.binary.startswith(b"\x7fELF")
    np.testing.assert_allclose(out, np.log(496), rtol=1e-6)


@pytest.mark.parametrize("target", ARCHITECTURES)
def test_cuda_13_0_reads_the_ptx_for_every_target(target):
    compiled = spellings.ballot_per_arm[1, 32].compile(np.zeros(32, np.uint32), target=target)
    assert float(compiled.asm.partition(".version")[2].split()[0]) <= 9.0

"""AMD's targets. Nothing here runs their machine code."""

import ctypes
import itertools
import re
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from founding import spellings
from property.generator import generate
from property.oracle import seeds

import lanewise
from benchmarks.workloads import python_kernels
from benchmarks.workloads.cases import CASES
from lanewise import cuda
from lanewise.backend.amd import ARCHITECTURES

EM_AMDGPU = 224
TARGETS = list(ARCHITECTURES)


def assert_is_an_object(compiled):
    assert compiled.binary[:4] == b"\x7fELF" and compiled.binary[18] == EM_AMDGPU
    assert f"{compiled.entry}.kd".encode() in compiled.binary
    assert f"amdhsa--{compiled.target}" in compiled.asm and "s_endpgm" in compiled.asm
    assert compiled.resources.registers > 0 and 0 < compiled.resources.occupancy <= 1


@pytest.mark.parametrize(("case", "target"), [*zip(CASES, itertools.cycle(TARGETS))])
def test_workloads_compile_with_no_stack(case, target):
    launch = getattr(python_kernels, case.name)[case.grid(case.small), case.block]
    compiled = launch.compile(*case.arguments(case.small), target=target)
    assert_is_an_object(compiled)
    assert compiled.resources.stack_bytes == 0


@pytest.mark.parametrize("seed", seeds(quick=8))
def test_random_kernels_compile(seed):
    target = TARGETS[seed % len(TARGETS)]
    case = generate(seed, ARCHITECTURES[target].warp_size)
    launch = cuda.jit(case.function)[case.grid, case.block]
    assert_is_an_object(launch.compile(*case.arguments(), target=target))


def run_with_merged_votes(compiled, threads, out):
    """Runs the LLVM IR, as its optimizer left it, on this machine, and one lane after another.

    Every vote is as if a compiler had merged it with all others: each lane's nth vote is cast
    together with the nth of every lane in its wave. Lanes are replayed until the votes settle.
    """
    size = ARCHITECTURES[compiled.target].warp_size
    text = re.sub(
        r"(?m)^(target|attributes|!).*|, !\w[\w.]* !\d+| #\d+", "", compiled._code.llvm_ir
    )
    text = re.sub(r"llvm\.amdgcn\.(ballot|workitem)\.[\w.]+", r"mock_\1", text)
    text = re.sub(r"amdgpu_kernel | addrspace\(1\)", "", text)
    votes, now = {}, {}

    @ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint8)
    def ballot(vote):
        key, bit = (now["thread"] // size, next(now["votes"])), 1 << now["thread"] % size
        votes[key] = votes.get(key, 0) & ~bit | bit * (vote & 1)
        return votes[key]

    workitem = ctypes.CFUNCTYPE(ctypes.c_int32)(lambda: now["thread"])
    for name, function in ("mock_ballot", ballot), ("mock_workitem", workitem):
        llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    machine = llvm.Target.from_default_triple().create_target_machine()
    with llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine) as engine:
        kernel = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
            engine.get_function_address(compiled.entry)
        )
        for _, thread in itertools.product(range(8), range(threads)):
            now.update(thread=thread, votes=itertools.count())
            kernel(out.ctypes.data)
    return out.tolist()


@cache
def divergent_vote():
    return lanewise.load(Path(__file__).parents[1] / "ptx" / "kernels" / "divergent_vote.hip")


@pytest.mark.parametrize("target", TARGETS)
def test_each_vote_covers_its_own_arm_after_llvm_s_optimizer(target):
    every_lane = 2 ** ARCHITECTURES[target].warp_size - 1
    arms = [0x5555555555555555 & every_lane, 0xAAAAAAAAAAAAAAAA & every_lane]
    for kernel, dtype, wanted in (
        (divergent_vote()["vote_per_arm"], np.int32, [1, 0]),
        (divergent_vote()["ballot_per_arm"], np.uint64, arms),
        (vote_in_each_arm, np.uint64, arms),
        (spellings.ballot_before_break, np.uint32, [0x55555555, 0xAAAAAAAA]),
    ):
        out = np.full(32 if dtype is np.uint32 else 64, 7, dtype)
        compiled = kernel[1, out.size].compile(out, target=target)
        assert_is_an_object(compiled)
        assert run_with_merged_votes(compiled, out.size, out) == wanted * (out.size // 2)


@cuda.jit
def vote_in_each_arm(out):
    t = cuda.threadIdx.x
    if t % 2 == 0:
        out[t] = lanewise.warp.ballot(out[t] != 1)
    else:
        out[t] = lanewise.warp.ballot(out[t] != 2)


def test_too_much_shared_memory_is_refused_before_llvm_ends_the_process():
    @cuda.jit
    def greedy(x):
        room = cuda.shared.array(20_000, np.float32)
        room[cuda.threadIdx.x] = 1
        x[0] = room[cuda.blockIdx.x]

    with pytest.raises(lanewise.CompileError, match="gfx906 has room for 65536"):
        greedy[1, 64].compile(np.zeros(1), target="gfx906")

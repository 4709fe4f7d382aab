"""General and hot code compile for processors other than this one. Nothing here runs it."""

import platform
import re
import struct

import numpy as np
import pytest
from cpu.heating import heating

from benchmarks.workloads import ALL_CASES, kernel_of
from lanewise import CompileError, cuda
from lanewise.backend.cpu import code, compile_for_cpu, copy_of
from lanewise.backend.cpu.hot import compile_hot
from lanewise.backend.llvm.host import Processor

X86 = "x86_64-unknown-linux-gnu"
FUSED_VECTORS = {
    Processor(X86, "x86-64-v3", "+avx2"): r"vfmadd\d+ps.*%ymm",
    Processor(X86, "x86-64-v4", "+avx2,+avx512f,+avx512bw"): r"vfmadd\d+ps.*%zmm",
    Processor("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"): r"fmla\s+v\d+\.4s",
}


@pytest.mark.parametrize("name", ["conv2d", "dot_product", "histogram", "max_pool"])
def test_code_compiles_for_each_processor(name):
    case = ALL_CASES[name]
    kernel = kernel_of(case, "Python")
    with heating():
        kernel[case.grid(case.small), case.block](*case.arguments(case.small))
    (variant,) = kernel._loaded.values()
    for processor, pattern in FUSED_VECTORS.items():
        code = compile_for_cpu(copy_of(variant.code.source), processor)
        for tier in code.general, compile_hot(code, variant.launches).machine_code:
            machine = struct.unpack_from("<H", tier.binary, 18)[0]
            assert machine == (62 if processor.triple == X86 else 183)
            assert name != "dot_product" or re.search(pattern, tier.assembly())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only its prologues are read")
def test_code_that_would_overflow_the_stack_is_refused(monkeypatch):
    def gather(x, out):
        i = cuda.grid(1)
        out[i] = x[x[x[i]]]

    monkeypatch.setattr(code, "_MAX_QUICK_TEXT", 0)
    x, out = np.zeros((2, 32), np.int64)
    cuda.jit(gather)[1, 32](x, out)
    monkeypatch.setattr(code, "MAX_FRAME_BYTES", 1024)
    with pytest.raises(CompileError, match="too long for the CPU"):
        cuda.jit(gather)[1, 32](x, out)

"""Compiles two spellings of one SGEMM to the same code, and runs it on the CPU's vector units."""

import sys
import time
from pathlib import Path

import numpy as np
from sgemm_bounds import from_zero, thread_bounds

N = 1024
GRID, BLOCK = (N // 128, N // 128), (16, 16)

rng = np.random.default_rng(0)
a, b = rng.random((2, N, N), np.float32)
c = np.empty_like(a)

expert, natural = (kernel[GRID, BLOCK].compile(a, b, c) for kernel in (from_zero, thread_bounds))
print("What was fixed in the spelling whose loop bounds depend on the thread:")
for remark in natural.remarks:
    if remark.fixed and remark.kind != "bounds":
        print(f"  {Path(remark.file).name}:{remark.line}: {remark.message}")

if (expert.ir, expert.binary) != (natural.ir, natural.binary):
    sys.exit("The two spellings compiled to different code.")
print(f"\nBoth spellings give the same IR, and the same {len(natural.binary):,} bytes of code.")

times = []
for _ in range(6):
    start = time.perf_counter()
    thread_bounds[GRID, BLOCK](a, b, c)
    times.append(time.perf_counter() - start)
np.testing.assert_allclose(c, a @ b, rtol=1e-4)
print(f"The product of two {N} x {N} matrices matches NumPy's.")
rate = 2 * N**3 / min(times) / 1e9
print(f"It takes {min(times) * 1e3:.1f} ms: {rate:.0f} GFLOP/s, with bounds checks on.")

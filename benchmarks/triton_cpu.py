"""Times Triton kernels on Lanewise's CPU path, on Triton's interpreter, and against a peer.

The peer is eager PyTorch, writing into a tensor that exists wherever it can, and NumPy for the
matrix products. All sides use LANEWISE_THREADS threads, by default one a core. Each figure is the
least wall time of several calls from Python; the interpreter runs once, in a process of its own.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

# The peers read these as they start.
THREADS = os.environ.get("LANEWISE_THREADS") or str(os.cpu_count())
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), THREADS))

# ruff: noqa: E402
import numpy as np
import torch
import triton
from torch.nn import functional

import lanewise
from benchmarks import triton_kernels as kernels

# Long enough for the other side's threads to stop spinning.
SETTLE_SECONDS = 0.2
ELEMENTS, ELEMENTS_A_PROGRAM = 4_000_000, 1024


class Case(NamedTuple):
    kernel: Any
    grid: tuple[int, ...]
    arguments: tuple[Any, ...]
    out: torch.Tensor
    peer: Callable[[], Any]


def elementwise(kernel: Any, inputs: int, peer: Callable[..., Any]) -> Case:
    *given, out = (torch.randn(ELEMENTS) for _ in range(inputs + 1))
    grid = (triton.cdiv(ELEMENTS, ELEMENTS_A_PROGRAM),)
    arguments = *given, out, ELEMENTS, ELEMENTS_A_PROGRAM
    return Case(kernel, grid, arguments, out, lambda: peer(*given, out=out))


def by_rows(kernel: Any, columns: int, vectors: int, peer: Callable[..., Any]) -> Case:
    rows = 2048
    given = torch.randn(rows, columns), *torch.randn(vectors, columns)
    out = torch.empty(rows) if kernel is kernels.row_sum else torch.empty(rows, columns)
    arguments = *given, out, columns, triton.next_power_of_2(columns)
    return Case(kernel, (rows,), arguments, out, lambda: peer(*given, out=out))


def matmul(size: int, tile: tuple[int, int, int], transposed: bool = False) -> Case:
    a, b, out = (torch.randn(size, size) for _ in range(3))
    b = b.T if transposed else b
    grid = triton.cdiv(size, tile[1]), triton.cdiv(size, tile[0])
    arguments = a, b, out, size, size, size, *a.stride(), *b.stride(), *tile
    factors = a.numpy(), b.numpy()
    return Case(kernels.matmul, grid, arguments, out, lambda: np.matmul(*factors, out.numpy()))


def attention(heads: int, length: int, width: int) -> Case:
    q, k, v, out = torch.randn(4, 1, heads, length, width)
    arguments = q, k, v, out, length, width, 128, 64
    peer = functional.scaled_dot_product_attention
    return Case(kernels.attention, (length // 128, heads), arguments, out, lambda: peer(q, k, v))


def _gated(x: Any, y: Any, out: Any) -> Any:
    return torch.ops.aten.silu.out(x, out=out).mul_(y)


def _layer_norm(x: Any, scale: Any, shift: Any, out: Any) -> Any:
    return functional.layer_norm(x, scale.shape, scale, shift)


CASES: dict[str, Callable[[], Case]] = {
    "add": lambda: elementwise(kernels.add, 2, torch.add),
    "gated": lambda: elementwise(kernels.gated, 2, _gated),
    "gelu": lambda: elementwise(kernels.gelu, 1, torch.ops.aten.gelu.out),
    "row_sum": lambda: by_rows(kernels.row_sum, 1024, 0, lambda x, out: torch.sum(x, 1, out=out)),
    "softmax": lambda: by_rows(
        kernels.softmax, 1024, 0, lambda x, out: torch.softmax(x, 1, out=out)
    ),
    "softmax_ragged": lambda: by_rows(
        kernels.softmax, 781, 0, lambda x, out: torch.softmax(x, 1, out=out)
    ),
    "layer_norm": lambda: by_rows(kernels.layer_norm, 1024, 2, _layer_norm),
    "matmul": lambda: matmul(1024, (128, 128, 32)),
    "matmul_small_tiles": lambda: matmul(1024, (64, 64, 32)),
    "matmul_ragged": lambda: matmul(1000, (128, 128, 32)),
    "matmul_transposed": lambda: matmul(1024, (128, 128, 32), transposed=True),
    "attention": lambda: attention(4, 1024, 64),
}


def seconds(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def least(run: Callable[[], Any], repeat: int) -> float:
    time.sleep(SETTLE_SECONDS)
    return min(seconds(run) for _ in range(repeat))


def measure(name: str, repeat: int) -> tuple[float, float]:
    """Ours and the peer's."""
    case = CASES[name]()
    launch = lanewise.adopt(case.kernel)[case.grid]
    launch(*case.arguments)
    if not np.allclose(case.out.clone(), case.peer(), rtol=1e-4, atol=1e-3):
        sys.exit(f"{name}: Lanewise gave a wrong result")
    return least(lambda: launch(*case.arguments), repeat), least(case.peer, repeat)


def interpret(name: str) -> float:
    case = CASES[name]()
    return seconds(lambda: case.kernel[case.grid](*case.arguments))


def interpreted(names: list[str]) -> list[float]:
    command = [sys.executable, "-m", __spec__.name, *names]
    settings = os.environ | {"TRITON_INTERPRET": "1"}
    return json.loads(subprocess.check_output(command, env=settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="case", help="default: all")
    parser.add_argument("--repeat", type=int, default=40)
    parser.add_argument("--no-interpreter", action="store_true")
    options = parser.parse_intermixed_args()
    if unknown := set(names := options.cases or list(CASES)) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    if triton.knobs.runtime.interpret:
        print(json.dumps([*map(interpret, names)]))
        return

    slow = [float("nan")] * len(names) if options.no_interpreter else interpreted(names)
    print(f"Triton {triton.__version__}, PyTorch {torch.__version__}, {THREADS} threads")
    print(f"{'kernel':20}{'Lanewise, ms':>13}{'peer, ms':>10}{'vs peer':>9}{'vs interpreter':>16}")
    ratios = []
    for name, interpreter in zip(names, slow, strict=True):
        ours, peer = measure(name, options.repeat)
        ratios.append(interpreter / ours)
        row = f"{ours * 1e3:13.3f}{peer * 1e3:10.3f}{peer / ours:8.2f}x{ratios[-1]:15.0f}x"
        print(f"{name:20}{row}", flush=True)
    print(f"{'geometric mean':52}{statistics.geometric_mean(ratios):15.0f}x")


if __name__ == "__main__":
    main()

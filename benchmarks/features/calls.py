"""What a launch of one thread costs with each kind of argument, and what the host's calls cost."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from functools import partial

import numba
import numpy as np
import torch
import triton
import triton.language as tl

import lanewise
from benchmarks.cpu.timing import per_call
from benchmarks.features.kernels import PARTICLE
from lanewise import cuda

Mode = enum.IntEnum("Mode", "FAST")
Calls = Iterator[tuple[str, Callable[[], object], Callable[[], object]]]
"""Each has a name, the peer's call and ours."""


def touch(out, given):
    out[0] = 1


@triton.jit
def touch_tile(out, given):
    tl.store(out, 1)


def _launches() -> Calls:
    out, peer, kernel = np.zeros(4, np.float32), numba.njit(touch), cuda.jit(touch)
    plain = partial(peer, out, out)
    for name, given in {
        "an array": out,
        "a tuple": (out, 1, 2.0),
        "a complex number": 1j,
        "an enum": Mode.FAST,
        "records": np.zeros(4, PARTICLE),
        "a record": np.zeros(4, PARTICLE)[0],
    }.items():
        yield name, partial(peer, out, given), lambda given=given: kernel[1, 1](out, given)
    tensor, on_device = torch.zeros(4), cuda.to_device(out)
    by_numpy = lambda: peer(tensor.numpy(), tensor.numpy())  # noqa: E731
    yield "device arrays", plain, lambda: kernel[1, 1](on_device, on_device)
    yield "tensors", by_numpy, lambda: kernel[1, 1](tensor, tensor)
    yield "forall", plain, lambda: kernel.forall(1)(out, out)
    declared = cuda.jit("void(float32[:], int32)")(touch)
    yield "a signature", plain, lambda: declared[1, 1](out, np.int64(3))
    in_c = lanewise.load(
        source="struct P { int a; float b; };"
        "__global__ void plain(float* out, float* given) { *out = 1; }"
        "__global__ void by_value(float* out, P given) { *out = 1; }"
    )
    fields = np.zeros(1, "i4,f4")[0]
    yield "C++, arrays", plain, lambda: in_c["plain"][1, 1](out, out)
    yield "C++, tensors", by_numpy, lambda: in_c["plain"][1, 1](tensor, tensor)
    yield "C++, a struct", plain, lambda: in_c["by_value"][1, 1](out, fields)
    tiled = lanewise.adopt(touch_tile)
    yield "Triton, arrays", plain, lambda: tiled[(1,)](out, out)
    yield "Triton, tensors", by_numpy, lambda: tiled[(1,)](tensor, tensor)


def _on_the_host() -> Calls:
    add, fold = cuda.reduce(lambda a, b: a + b), numba.njit(lambda x: x.sum())
    for n in 1_000, 3_000_000:
        x = np.ones(n, np.float32)
        on_device = cuda.to_device(x)
        yield f"to_device, {n:,}", x.copy, partial(cuda.to_device, x)
        yield f"copy_to_host, {n:,}", x.copy, on_device.copy_to_host
        yield f"reduce, {n:,}", partial(fold, x), partial(add, on_device)


def report() -> None:
    print(f"\n{'µs':24}{'peer':>10}{'Lanewise':>10}")
    for group, calls in (_launches, 2000), (_on_the_host, 20):
        for name, *both in group():
            print(f"{name:24}" + "".join(f"{per_call(x, calls) * 1e6:10.1f}" for x in both))

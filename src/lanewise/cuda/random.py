"""Random numbers in kernels, by xoroshiro128+. A seed gives the same numbers as in Numba."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from lanewise.frontend.python import NAMED
from lanewise.frontend.python.signatures import ScalarType
from lanewise.runtime.arrays import DeviceArray, device_array
from lanewise.runtime.options import options
from lanewise.runtime.python_kernels import jit
from lanewise.types import float32, float64, uint64

__all__ = [
    "create_xoroshiro128p_states",
    "init_xoroshiro128p_states",
    "xoroshiro128p_dtype",
    "xoroshiro128p_next",
    "xoroshiro128p_normal_float32",
    "xoroshiro128p_normal_float64",
    "xoroshiro128p_type",
    "xoroshiro128p_uniform_float32",
    "xoroshiro128p_uniform_float64",
]

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)
xoroshiro128p_type = ScalarType(xoroshiro128p_dtype)

_JUMP = 0xBEAC0467EBA5FACB, 0xD86B048B86AA9922
"""The polynomial that advances a state by 2^64 steps."""


def _rotated(word: Any, places: int) -> Any:
    return word << places | word >> 64 - places


def _stepped(a: Any, b: Any) -> Any:
    mixed = a ^ b
    return _rotated(a, 55) ^ mixed ^ mixed << 14, _rotated(mixed, 36)


def xoroshiro128p_next(states: Any, index: Any) -> Any:
    state = states[index]
    a, b = state["s0"], state["s1"]
    state["s0"], state["s1"] = _stepped(a, b)
    return a + b


def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    return float64(xoroshiro128p_next(states, index) >> 11) * 2.0**-53


def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    return float32(xoroshiro128p_uniform_float64(states, index))


def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    return _normal(float32, states, index)


def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    return _normal(float64, states, index)


def _normal(real: Any, states: Any, index: Any) -> Any:
    """One of Box and Muller's pair. Numba draws float32s for either type."""
    radius = math.sqrt(real(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(real(2 * math.pi) * real(xoroshiro128p_uniform_float32(states, index)))


@jit
def _seed(states: Any, word: Any, skipped: Any) -> None:
    """SplitMix64 makes the first state, and each later one is a jump ahead."""
    word += uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> 30) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> 27) * uint64(0x94D049BB133111EB)
    a = b = word ^ word >> 31
    for index in range(-skipped, len(states)):
        if index >= 0:
            states[index]["s0"], states[index]["s1"] = a, b
        next_a = next_b = uint64(0)
        for terms in _JUMP:
            for bit in range(64):
                if terms >> bit & 1:
                    next_a, next_b = next_a ^ a, next_b ^ b
                a, b = _stepped(a, b)
        a, b = next_a, next_b


def init_xoroshiro128p_states(
    states: Any, seed: int, subsequence_start: int = 0, stream: object = 0
) -> None:
    seeded = np.empty(states.shape, xoroshiro128p_dtype)
    with options(device="cpu", check=False):
        _seed[1, 1](seeded, np.uint64(int(seed) % 2**64), int(subsequence_start))
    states.copy_to_device(seeded)


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: object = 0
) -> DeviceArray:
    states = device_array(n, xoroshiro128p_dtype)
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states


# A kernel that names Numba's function of one of these names gets ours.
NAMED.update({f"cuda.random.{name}": globals()[name] for name in __all__})

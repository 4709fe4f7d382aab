"""The arguments of a Triton launch: what Triton is shown of them, and what the entry is passed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.errors import LaunchError
from lanewise.ir.arithmetic import Array
from lanewise.ir.signature import address_of, like
from lanewise.ir.tile_formats import dtype_of
from lanewise.ir.types import Type
from lanewise.passes.tiles.facts import SMALL
from lanewise.runtime.arguments import plain
from lanewise.runtime.nvidia.memory import GpuMemory
from lanewise.runtime.torch_tensors import as_array
from lanewise.runtime.triton.internals import Call, TensorWrapper

_PLAIN = (int, float, bool, type(None))


class Tensor:
    """An array of another library than PyTorch, with the methods that Triton asks of a tensor."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.array: Array = plain(given, "of a Triton kernel")
        self.dtype, self.is_cuda = self.array.dtype, isinstance(self.array, GpuMemory)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.given, name)

    def __getitem__(self, index: Any) -> Any:
        return self.given[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.given[index] = value

    def __len__(self) -> int:
        return len(self.given)

    def data_ptr(self) -> int:
        return address_of(self.array)

    def ptr_range(self) -> int:
        return int(byte_bounds(self.array)[1]) - self.data_ptr()

    def zero_(self) -> None:
        self.array[...] = 0

    def clone(self) -> Any:
        return self.array.copy()

    def copy_(self, saved: Any) -> None:
        self.array[...] = saved


def shown(given: Any) -> Any:
    if type(given) in _PLAIN or hasattr(given, "data_ptr"):
        return given
    if isinstance(given, np.number | np.bool_):
        return given.item()
    if isinstance(given, tuple):
        return like(given, [shown(item) for item in given])
    is_array = hasattr(given, "__dlpack__") or hasattr(given, "__cuda_array_interface__")
    return Tensor(given) if is_array else given


def _memory_of(tensor: Any) -> Any:
    """Triton's descriptors and `reinterpret` wrap a tensor as their `base`."""
    is_wrapper = hasattr(type(tensor), "__dataclass_fields__") or type(tensor) is TensorWrapper
    return _memory_of(getattr(tensor, "base", None)) if is_wrapper else tensor


def any_on_gpu(arguments: Iterable[Any]) -> bool:
    for given in arguments:
        if type(given) not in _PLAIN:
            is_cuda = getattr(given, "is_cuda", None)
            if is_cuda is None and isinstance(given, tuple):
                is_cuda = any_on_gpu(given)
            if is_cuda or (is_cuda is None and getattr(_memory_of(given), "is_cuda", False)):
                return True
    return False


@dataclass(slots=True)
class Leaf:
    """An argument that the entry is passed."""

    name: str
    value: Any
    is_pointer: bool

    def as_given(self) -> Any:
        return self.value.given if isinstance(self.value, Tensor) else self.value

    def as_scalar(self, type: Type) -> Any:
        """Integers have no sign in Triton's IR, so an unsigned one is passed as its bits."""
        try:
            if type.kind == "int":
                return type.dtype.type(type.wrap(self.value))
            with np.errstate(over="ignore"):
                return dtype_of(type).type(self.value)
        except (TypeError, ValueError):
            problem = f"argument `{self.name}` must be a number of the type {type}"
            raise LaunchError(problem, "Pass one, or change its annotation.") from None

    def on_host(self) -> Any:
        """The same memory as a NumPy array. Only the size of its elements is sure to be kept."""
        tensor = _memory_of(self.value)
        if isinstance(tensor, Tensor):
            return tensor.array
        if not getattr(tensor, "is_cpu", False):
            problem = f"argument `{self.name}` is not an array or a tensor in this machine's memory"
            raise LaunchError(problem, "Pass one, or put all the arguments on one GPU.")
        return as_array(tensor)

    def span(self) -> tuple[int, int]:
        """The bytes from the lowest element to the highest."""
        tensor = _memory_of(self.value)
        if isinstance(tensor, Tensor):
            return byte_bounds(tensor.array)
        if not hasattr(tensor, "element_size"):
            return 0, 2**64
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        reach = sum(max(extent - 1, 0) * stride for extent, stride in steps)
        return tensor.data_ptr(), tensor.data_ptr() + (reach + 1) * tensor.element_size()


def leaves_of(call: Call, decomposed: bool = True) -> list[Leaf]:
    """A GPU may take a tensor descriptor whole, and not `decomposed`."""
    leaves: list[Leaf] = []
    for (name, value), (type, _) in zip(call.arguments.items(), call.specialization, strict=True):
        if type != "constexpr":
            _add_leaves(leaves, name, value, type, decomposed)
    return leaves


def _add_leaves(leaves: list[Leaf], name: str, value: Any, type: Any, decomposed: bool) -> None:
    if isinstance(type, tuple):
        for n, (item, own) in enumerate(zip(value, type, strict=True)):
            _add_leaves(leaves, f"{name}[{n}]", item, own, decomposed)
    elif "tensordesc" in type:
        layout = [*value.shape, *value.strides]
        # Not every version of Triton has the second flag.
        rounds = [value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else []
        parts = [*layout, value.padding == "nan", *rounds] if decomposed else []
        leaves.append(Leaf(name, value.base if decomposed else value, True))
        leaves += (Leaf(f"{name}.{n}", part, False) for n, part in enumerate(parts + layout))
    elif type != "constexpr":
        leaves.append(Leaf(name, value, type[0] == "*"))


def facts_of(leaves: Sequence[Leaf]) -> frozenset[int]:
    """The positions of the pointers whose arrays overlap no other, and of the small integers."""
    spans = {position: leaf.span() for position, leaf in enumerate(leaves) if leaf.is_pointer}
    small = (n for n, leaf in enumerate(leaves) if type(leaf.value) is int and leaf.value in SMALL)
    return frozenset(small).difference(spans) | {
        position
        for position, (low, high) in spans.items()
        if not any(low < b and a < high for n, (a, b) in spans.items() if n != position)
    }

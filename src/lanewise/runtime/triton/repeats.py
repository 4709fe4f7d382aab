"""A short way for a launch on the CPU that is like an earlier one.

Two launches are alike if their arrays have the same types and all their other arguments are equal.
Triton would then bind and specialize them alike, so it need not be asked again.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lanewise.runtime.torch_tensors import as_fleeting_array
from lanewise.runtime.triton.internals import Call, Keywords
from lanewise.runtime.triton.on_cpu import OnCpu
from lanewise.runtime.triton.tensors import Tensor

Key = tuple[object, ...]

_MAX_REMEMBERED = 1024
_BY_VALUE = frozenset((int, bool, str, type(None)))


class Repeat(NamedTuple):
    on_cpu: OnCpu
    names: list[str]
    """Of the values given, in their order."""
    passed: list[int]
    """The positions among those of what the entry takes."""
    defaults: Keywords
    handle: Any

    def arguments(self, given: tuple[Any, ...]) -> Keywords:
        named = zip(self.names, given, strict=True)
        return self.defaults | {name: value for name, value in named if name in self.defaults}


def survey(given: tuple[Any, ...], key: list[Any]) -> list[Any] | None:
    """Extends the key, and gives the values with NumPy's arrays for tensors, if all are simple."""
    held = []
    for value in given:
        kind = type(value)
        if kind in _BY_VALUE:
            key += kind, value
        elif kind is float:
            key.append(value.hex())
        elif kind is np.ndarray:
            key.append(value.dtype)
        elif kind is Tensor and not value.is_cuda:
            key.append(value.dtype)
            value = value.array
        elif getattr(value, "is_cpu", False):
            key.append(value.dtype)
            value = as_fleeting_array(value)
        else:
            return None
        held.append(value)
    return held


class Repeats(dict[Key, Repeat]):
    def remember(self, key: Key, names: list[str], call: Call, on_cpu: OnCpu, handle: Any) -> None:
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        if set(on_cpu.names) <= set(names):
            # The values given are left out, so that their arrays can be freed.
            defaults = {name: None if name in names else x for name, x in call.arguments.items()}
            self[key] = Repeat(on_cpu, names, [*map(names.index, on_cpu.names)], defaults, handle)

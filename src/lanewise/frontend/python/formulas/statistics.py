"""NumPy's reductions that take more than one fold, by NumPy's names."""

from __future__ import annotations

import math
from typing import Any

import numpy as np


def var(a: Any) -> Any:
    mean = np.mean(a)
    total = type(mean)(0)
    for item in a.flat:
        total += (item - mean) ** 2
    return type(mean)(total / a.size)


def std(a: Any) -> Any:
    return math.sqrt(var(a))


def count_nonzero(a: Any) -> int:
    count = 0
    for item in a.flat:
        count += bool(item)
    return count


def nansum(a: Any) -> Any:
    total = a.dtype.type(0)
    for item in a.flat:
        if item == item:
            total += item
    return total


def nanprod(a: Any) -> Any:
    total = a.dtype.type(1)
    for item in a.flat:
        if item == item:
            total *= item
    return total


def nanmean(a: Any) -> Any:
    count = 0
    for item in a.flat:
        count += item == item
    return nansum(a) / count

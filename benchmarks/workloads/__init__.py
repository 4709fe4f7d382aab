"""Kernels in CUDA and in Python, with their launches, inputs and references."""

from __future__ import annotations

from typing import Any

import lanewise
from benchmarks.workloads import python_kernels
from benchmarks.workloads.cases import CASES, Case

LANGUAGES = ("CUDA", "Python")
SUITES = {"textbook": CASES}
ALL_CASES = {case.name: case for suite in SUITES.values() for case in suite}


def kernel_of(case: Case, language: str) -> Any:
    """One that has not been compiled yet."""
    if language == "CUDA":
        return lanewise.load(case.source)[case.entry]
    return lanewise.cuda.jit(getattr(python_kernels, case.name).py_func)

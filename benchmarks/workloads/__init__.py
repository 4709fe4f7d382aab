"""Kernels in CUDA and in Python, with their launches, inputs and references."""

from __future__ import annotations

from typing import Any

import lanewise
from benchmarks.workloads import held_out, python_held_out, python_kernels
from benchmarks.workloads.cases import CASES, Case

LANGUAGES = ("CUDA", "Python")
SUITES = {"textbook": CASES, "held-out": held_out.CASES}
ALL_CASES = {case.name: case for suite in SUITES.values() for case in suite}


def kernel_of(case: Case, language: str) -> Any:
    """One that has not been compiled yet."""
    if language == "CUDA":
        return lanewise.load(case.source)[case.entry]
    module = python_kernels if case in CASES else python_held_out
    return lanewise.cuda.jit(getattr(module, case.name).py_func)

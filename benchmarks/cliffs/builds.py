"""One kernel as one compiler builds it, and what is measured of that."""

from __future__ import annotations

import math
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cliffs import sass
from lanewise.backend.nvidia import toolkit
from lanewise.backend.resources import Resources
from lanewise.explain.counters import count
from lanewise.explain.numba_peer import compile_with_numba, frozen
from lanewise.frontend.cxx.nvcc import find_nvcc

TARGET = "sm_90"

Configuration = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Build:
    ptx: str
    entry: str
    parameters: Sequence[Any]
    origin: str
    ir: str = ""


@dataclass(frozen=True)
class Figures:
    work: float
    resources: Resources
    in_flight: int
    origin: str
    arguments: Sequence[Any]
    """As the launch left them."""
    listings: dict[str, str]
    """By the suffix of a file."""


def nvcc() -> str:
    """The user's own toolkit is what the user would compare with."""
    return shutil.which("nvcc") or find_nvcc()


@cache
def versions() -> str:
    from importlib.metadata import version

    banner = subprocess.run([nvcc(), "--version"], capture_output=True, text=True, check=True)
    return f"nvcc {re.findall(r'V([0-9.]+)', banner.stdout)[0]}, numba-cuda {version('numba-cuda')}"


@cache
def _nvcc_ptx(source: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        subprocess.run([nvcc(), "-ptx", f"-arch={TARGET}", "kernel.cu"], cwd=folder, check=True)
        return Path(folder, "kernel.ptx").read_text()


def by_nvcc(source: str, entry: str, arguments: Sequence[Any]) -> Build:
    return Build(_nvcc_ptx(source), entry, arguments, "nvcc")


def by_numba(kernel: Any, arguments: Sequence[Any]) -> Build:
    accepted = [*kernel.accept(tuple(arguments)).values()]
    ptx, entry, parameters = compile_with_numba(frozen(kernel), accepted, TARGET)
    return Build(ptx, entry, parameters, "numba-cuda")


def by_lanewise(kernel: Any, configuration: Configuration, arguments: Sequence[Any]) -> Build:
    compiled = kernel[configuration].compile(*arguments, target=TARGET)
    return Build(compiled.asm, compiled.entry, compiled.parameters, compiled.origin, compiled.ir)


def measure(build: Build, configuration: Configuration, arguments: Sequence[Any]) -> Figures:
    counters = count(build.ptx, build.entry, configuration, build.parameters)
    for given, result in zip(build.parameters, counters.results, strict=True):
        if isinstance(given, np.ndarray):
            given[...] = result
    warps = -(-math.prod(configuration[1]) // 32)
    cubin, resources = toolkit.assemble(build.ptx, TARGET, build.entry, warps)
    listing = sass.disassemble(cubin)
    listings = {"ptx": build.ptx, "sass": listing} | ({"ir": build.ir} if build.ir else {})
    return Figures(
        counters.work, resources, sass.loads_in_flight(listing), build.origin, arguments, listings
    )

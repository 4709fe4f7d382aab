"""Tells whether the files that nvcc read for a unit are still as they were."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from lanewise.cache import stamp
from lanewise.frontend.cxx.nvcc import find_nvcc

# These are many and large, so their sizes and times stand for their contents.
_INSTALLED = re.compile(r"/(nvidia/cu\w+|cuda[-\w.]*(/targets/[^/]+)?|usr(/lib/gcc/.*)?)/include/")
_VARIABLES = re.compile(r"NVCC_\w+|CPATH|C\w*_INCLUDE_PATH")
_HEADER = re.compile(r".*\.(h|hh|hpp|cuh|inc|inl)")


def toolchain() -> tuple[object, ...]:
    tools = filter(None, [find_nvcc(), shutil.which("gcc")])
    variables = sorted(item for item in os.environ.items() if _VARIABLES.fullmatch(item[0]))
    return *map(stamp, tools), *variables


def listed_in(rule: Path) -> list[str]:
    """The prerequisites of a rule for `make`."""
    words = re.findall(r"(?:\\ |\S)+", os.fsdecode(rule.read_bytes()).replace("\\\n", " "))
    return [word.replace("\\ ", " ") for word in words[words.index(":") + 1 :]]


def state_of(files: Sequence[str], folders: Iterable[str]) -> str | None:
    """A digest of the files, and of any in the folders that could be found in their place.

    It is None if one is missing.
    """
    own = [file for file in files if not _INSTALLED.search(file)]
    names = {part for file in files for part in file.split(os.sep)}
    try:
        state: list[object] = [stamp(file) for file in files if file not in own]
        state += [hashlib.sha256(Path(file).read_bytes()).digest() for file in own]
        for folder in filter(os.path.isdir, sorted({*folders, *map(os.path.dirname, own)})):
            state.append(
                sorted(x for x in os.listdir(folder) if x in names or _HEADER.fullmatch(x))
            )
    except OSError:
        return None
    return hashlib.sha256(ascii(state).encode()).hexdigest()

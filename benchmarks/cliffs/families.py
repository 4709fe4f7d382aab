"""Reads the pairs of kernels, whose headers give the launch and the arguments."""

from __future__ import annotations

import ast
import re
import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import lanewise
from lanewise import cuda

HERE = Path(__file__).parent
SETS = "first", "second"

_ARGUMENT = re.compile(
    r"\w+ (?:= (?P<number>[-\d.e]+)|(?P<type>[fiu]\d+)\[(?P<shape>[\d,]+)\]"
    r"|struct\((?P<count>\d+) x (?P<field>[fiu]\d+)\))"
)


@dataclass(frozen=True)
class Pair:
    """A file with two kernels that give the same results: `good` and `cliff`."""

    path: Path
    folder: str

    @property
    def language(self) -> str:
        return "python" if self.path.suffix == ".py" else "cuda"

    @property
    def name(self) -> str:
        return f"{self.language}/{self.path.stem}"

    @cached_property
    def text(self) -> str:
        return self.path.read_text()

    @cached_property
    def namespace(self) -> dict[str, Any]:
        return runpy.run_path(str(self.path))

    @cached_property
    def _module(self) -> lanewise.Module:
        return lanewise.load(self.path)

    def kernel(self, spelling: str) -> Any:
        if self.language == "cuda":
            return self._module[spelling]
        return cuda.jit(self.namespace["SIGNATURE"])(self.namespace[spelling])

    def _header(self, field: str) -> str:
        found = re.search(rf"^(?:// )?{field}: (.*)\.$", self.text, re.MULTILINE)
        return found[1] if found else ""

    @property
    def configuration(self) -> tuple[tuple[int, ...], ...]:
        extents = re.findall(r"[\dx]+", self._header("Launch"))
        return tuple(tuple(map(int, axes.split("x"))) for axes in extents)

    def arguments(self, field: str = "Arguments") -> list[Any]:
        """The same each time. Every array is random, so an element left unwritten shows."""
        random, made = np.random.default_rng(0), []
        for found in _ARGUMENT.finditer(self._header(field)):
            if found["number"]:
                made.append(ast.literal_eval(found["number"]))
            elif found["type"]:
                made.append(
                    random_array(random, found["type"], ast.literal_eval(found["shape"] + ","))
                )
            else:
                fields = random_array(random, found["field"], (int(found["count"]),))
                made.append(fields.view([("fields", fields.dtype, fields.shape)])[0])
        return made


def random_array(random: np.random.Generator, type: str, shape: tuple[int, ...]) -> np.ndarray:
    dtype = np.dtype(f"{type[0]}{int(type[1:]) // 8}")
    size = int(np.prod(shape)) * dtype.itemsize
    room = np.empty(size + 256, np.uint8)
    array = room[-room.ctypes.data % 256 :][:size].view(dtype).reshape(shape)
    if dtype.kind == "f":
        array[...] = 2 * random.random(shape, dtype) - 1
    else:
        array[...] = random.integers(0, np.iinfo(dtype).max, shape, dtype)
    return array


def pairs(folder: str, wanted: Sequence[str] = ()) -> list[Pair]:
    """Those whose name, with or without its language, starts with one of `wanted`."""
    paths = (path for path in (HERE / folder).rglob("*") if path.suffix in (".cu", ".py"))
    starts = tuple(wanted) or ("",)
    found = (Pair(path, folder) for path in sorted(paths))
    return [x for x in found if x.name.startswith(starts) or x.path.stem.startswith(starts)]


def agree(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether two launches left the same arrays. Math functions and contraction may differ."""
    arrays = ([x for x in given if isinstance(x, np.ndarray)] for given in (first, second))
    return all(
        np.allclose(a, b, rtol=1e-5, atol=1e-5) if a.dtype.kind == "f" else np.array_equal(a, b)
        for a, b in zip(*arrays, strict=True)
    )

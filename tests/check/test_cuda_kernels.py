"""Bugs planted in CUDA C++ and HIP, among correct kernels."""

import re
from functools import cache
from pathlib import Path

import pytest

import lanewise
from tests.check.marked import expected, found

load = cache(lanewise.load)


def kernels_of(name, warp_size):
    path = Path(__file__).with_name(name)
    text = path.read_text()
    for match in re.finditer(r"^KERNEL\((\w+)\).*?^}", text, re.MULTILINE | re.DOTALL):
        marks = expected(match[0].split("\n"), text.count("\n", 0, match.start()) + 1)
        yield pytest.param(path, match[1], warp_size, marks, id=match[1])


@pytest.mark.parametrize(
    ("path", "name", "warp_size", "marks"),
    [*kernels_of("kernels.cu", 32), *kernels_of("kernels.hip", 64)],
)
def test_exactly_the_marked_lines_are_found(path, name, warp_size, marks):
    assert found(load(path)[name][2, 64], warp_size) == marks

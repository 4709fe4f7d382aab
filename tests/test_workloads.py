import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.workloads import python_kernels
from benchmarks.workloads.cases import CASES


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_python_version_matches_its_reference(case, size):
    size = getattr(case, size)
    arguments = case.arguments(size)
    expected = case.reference(*arguments)
    getattr(python_kernels, case.name)[case.grid(size), case.block](*arguments)
    assert case.accepts(arguments, expected)


def test_the_demo_runs():
    demo = Path(__file__).parents[1] / "examples" / "sgemm.py"
    output = subprocess.check_output([sys.executable, demo], text=True)
    assert "same IR" in output and "matches NumPy" in output

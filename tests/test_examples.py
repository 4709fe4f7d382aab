"""Each example checks its own results."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def output_of(*command):
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_custom_op_has_the_right_gradients():
    pytest.importorskip("torch")
    assert "agree" in output_of(EXAMPLES / "torch_op.py")


def test_a_kernel_runs_on_a_dask_cluster():
    assert "agrees" in output_of(EXAMPLES / "dask_blocks.py")


def test_the_demo_runs():
    output = output_of(EXAMPLES / "sgemm.py")
    assert "same IR" in output and "matches NumPy" in output


def test_the_readme_shows_what_explain_says():
    said = " ".join(output_of("-m", "lanewise", "explain", EXAMPLES / "row_sums.py").split())
    readme = " ".join((EXAMPLES.parent / "README.md").read_text().split())
    assert said[said.index("1. costs") : said.index("3. fixed")] in readme

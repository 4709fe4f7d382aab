import os
import subprocess
import sys

PROGRAM = """\
import multiprocessing, sys
import numpy as np
import numba.cuda
from numba import cuda, float32, njit

@njit
def twice(x):
    return 2 * x

@cuda.jit
def kernel(out):
    out[0] = twice(float32(cuda.warpsize))
    assert out.size > 1

def result():
    kernel[1, 1](out := np.zeros(1))
    return out[0]

def test_it():
    assert result() == 64

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(result(), pool.apply(result), sys.argv[1:])
    sys.exit(3)
"""


def run(folder, *arguments, **environment):
    (folder / "my program.py").write_text(PROGRAM)
    (folder / "test_program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "lanewise", "run", *arguments]
    return subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )


def test_a_script_keeps_its_arguments_its_children_and_its_exit_status(tmp_path):
    done = run(tmp_path, "my program.py", "--check", "-m", "--help", LANEWISE_WARP_SIZE="64")
    assert (done.stdout, done.returncode) == ("128.0 128.0 ['--check', '-m', '--help']\n", 3)


def test_check(tmp_path):
    done = run(tmp_path, "--check", "my program.py")
    assert done.returncode == 1 and "KernelError" in done.stderr and "program.py:13" in done.stderr


def test_a_module(tmp_path):
    assert "1 passed" in run(tmp_path, "-m", "pytest", "-q", "test_program.py").stdout


def test_a_missing_script(tmp_path):
    done = run(tmp_path, "absent.py")
    assert done.returncode == 2 and "there is no file" in done.stderr

"""The launch path, down to the driver's C interface, on a machine with no GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lanewise.runtime.nvidia.driver import prefers_gpu
from lanewise.runtime.options import Options

HERE = Path(__file__).parent


@pytest.mark.skipif(prefers_gpu(Options()), reason="the same tests run on the real GPU")
def test_launches_pass_on_a_mock_driver():
    """It has its own process, since every later launch of one would go to the mock."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "gpu.mock_driver"]
    command += [HERE / "test_launches.py", "-k", "not torch and not cupy"]
    search_path = os.pathsep.join([str(HERE.parent), *sys.path])
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": search_path}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr

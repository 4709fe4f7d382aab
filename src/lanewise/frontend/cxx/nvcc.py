"""Runs `nvcc`, and reports its failures."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from lanewise.errors import CompileError, Location

_ERROR = re.compile(
    r"^(.+?)(?:\((\d+)\)|:(\d+):\d+): (?:fatal |catastrophic )?error.*", re.MULTILINE
)
_MAX_MESSAGE_LINES = 40


def find_nvcc() -> str:
    """That of the `cuda` extra, or else that of the user's own toolkit."""
    wheels = [os.path.join(entry, "nvidia", "cu13", "bin") for entry in sys.path if entry]
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    found = shutil.which("nvcc", path=os.pathsep.join([*wheels, *os.get_exec_path(), toolkit]))
    if found is None:
        remedy = 'Install it with `pip install "lanewise[cuda]"`, or put your own on the PATH.'
        raise CompileError("CUDA C++ and HIP need NVIDIA's compiler, `nvcc`", remedy)
    return found


def run_nvcc(
    unit: Path, flags: Sequence[str], includes: Sequence[str], renamed: dict[str, str]
) -> str:
    """The PTX of the unit. `renamed` says what messages should call temporary files."""
    output = unit.with_suffix(".ptx")
    # nvcc hands its `-I` options to a shell. The environment reaches the preprocessor as it is.
    folders = [*includes, *filter(None, [os.environ.get("CPATH")])]
    done = subprocess.run(
        [find_nvcc(), "-ptx", *flags, "-o", output, unit],
        env={**os.environ, "CPATH": os.pathsep.join(folders)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if done.returncode == 0 and output.exists():
        return output.read_text("utf-8", errors="replace")
    message = done.stdout.decode(errors="replace").strip()
    for temporary, name in renamed.items():
        message = message.replace(temporary, name)
    if "host compiler properties" in message:
        remedy = "Install one, as with `sudo apt install g++` or `conda install gxx`."
        raise CompileError(f"`nvcc` needs a host C++ compiler\n{message}", remedy)
    first = _ERROR.search(message)
    shown = "\n".join(message.splitlines()[:_MAX_MESSAGE_LINES])
    where = Location(first[1], int(first[2] or first[3])) if first else None
    raise CompileError(f"`nvcc` could not compile this\n{shown}", "", where)

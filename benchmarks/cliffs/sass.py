"""How many loads a kernel has in flight, read from its machine code."""

from __future__ import annotations

import re
import subprocess
import tempfile

from cuda.pathfinder import find_nvidia_binary_utility

_INSTRUCTION = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w\s+)?([A-Z][\w.]*)\s*([^;]*);")
_REGISTER = re.compile(r"\bR(\d+)(\.64)?")


def disassemble(cubin: bytes) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [find_nvidia_binary_utility("nvdisasm"), "--print-code", file.name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def loads_in_flight(sass: str) -> int:
    """The most global loads that are issued, in the order of the text, before one is used."""
    most, issued, awaited = 0, 0, set()
    for opcode, operands in _INSTRUCTION.findall(sass):
        name, *modifiers = opcode.split(".")
        is_load = name in ("LDG", "LD")
        first, _, rest = operands.partition(",")
        read = operands if "[" in first else rest
        used = {int(n) + k for n, pair in _REGISTER.findall(read) for k in range(1 + bool(pair))}
        if used & awaited:
            issued, awaited = 0, set()
        if is_load and (destination := _REGISTER.match(first)):
            words = 4 if "128" in modifiers else 2 if "64" in modifiers else 1
            awaited.update(range(int(destination[1]), int(destination[1]) + words))
            issued += 1
            most = max(most, issued)
    return most

"""What only the text of a kernel tells: names and spellings that are gone from its IR."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterator

from lanewise.errors import Location

_REACH = 60
"""How many lines back a declaration is looked for."""
TRIGONOMETRY = re.compile(r"\b(sin|cos|tan|sincos)f?\s*\(")
"""C's functions arrive expanded, with a local array for very large angles."""


def text_at(location: Location) -> str:
    return linecache.getline(*location).rstrip()


def code_at(location: Location) -> str:
    """Without its comment."""
    is_c = location.file.endswith((".cu", ".cuh", ".hip", ".h", ".hpp")) or ";" in text_at(location)
    return text_at(location).partition("//" if is_c else "#")[0][:1000]


def _earlier(location: Location) -> Iterator[Location]:
    lines = range(location.line, max(location.line - _REACH, 0), -1)
    return (Location(location.file, line) for line in lines)


def c_parameters(kernel: Location) -> list[str]:
    """The declaration of each, for a kernel that starts at this line."""
    text = " ".join(code_at(Location(kernel.file, kernel.line + n)) for n in range(12))
    listed = re.findall(r"\(([^()]*)\)", text.partition("{")[0])
    return listed[-1].split(",") if listed else []


def local_array_at(location: Location) -> str | None:
    """The name of an array that this line of C indexes, and that is declared with a size."""
    for name in re.findall(r"(\w+)\s*\[", code_at(location)):
        declares = rf"(?<!return)(?<!else)[\w,] +{name}\s*(\[\w+\])+\s*[=;,]"
        for text in map(code_at, _earlier(location)):
            if re.search(declares, text) and not re.search(r"__(shared|constant|device)__", text):
                return str(name)
    return None


def steering(loop: Location, pattern: str) -> str | None:
    """What matches in a loop's head, or in an earlier assignment to a size that the head names."""
    in_c = re.search(r"\b(?:for|while) ?\((?:[^()]|\([^()]*\))*\)", code_at(loop))
    head = in_c[0] if in_c and ";" in text_at(loop) + in_c[0] else code_at(loop)
    names = "|".join(re.findall(r"[A-Za-z_]\w*", head))
    values = (re.findall(rf"\b(?:{names}) = ([^,;]*)", code_at(x)) for x in _earlier(loop))
    texts = [head, *(value for found in values for value in found if "Idx" not in value)]
    return next((found[0] for text in texts if (found := re.search(pattern, text))), None)


def field_write_before(location: Location, kernel: Location) -> Location | None:
    """The last line of C, up to this one, that changes a field of a parameter."""
    names = "|".join(name for x in c_parameters(kernel) for name in re.findall(r"\w+", x)[-1:])
    changes = rf"\b({names})\.[\w.]+(\[[^]]*\])*\s*([-+*/|&^]?=(?!=)|\+\+|--)"
    return next((x for x in _earlier(location) if re.search(changes, code_at(x))), None)


def seed_of(location: Location) -> tuple[str, int] | None:
    """A variable of this line that starts as a float64 literal, and the line that says so."""
    for name in re.findall(r"[A-Za-z_]\w*", code_at(location)):
        for earlier in _earlier(location):
            if re.search(rf"(^|auto|double)\s*\b{name} = -?\d+\.?\d*;?\s*$", code_at(earlier)):
                return name, earlier.line
    return None

"""The names that a user knows for a mangled one."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Iterable
from functools import cache

_CXX_RUNTIME = "libc++abi.dylib" if sys.platform == "darwin" else "libstdc++.so.6"
_UNNAMED = re.compile(r"\(anonymous namespace\)::|_INTERNAL_\w+::")


@cache
def demangled(name: str) -> str:
    """Such as `void sgemm<128, 8>(float*, int)`."""
    if not name.startswith("_Z"):
        return name
    prototype = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_void_p] * 3)
    text = prototype(("__cxa_demangle", ctypes.CDLL(_CXX_RUNTIME)))(name.encode(), None, None, None)
    if not text:
        return name
    result = ctypes.string_at(text).decode()
    ctypes.CDLL(None).free(ctypes.c_void_p(text))
    return _UNNAMED.sub("", result)


def _without_last(text: str, opening: str, closing: str) -> str:
    """Drops the brackets that the text ends with, and what is in them."""
    depth = 0
    for at in reversed(range(len(text))) if text.endswith(closing) else ():
        depth += (text[at] == closing) - (text[at] == opening)
        if depth == 0:
            return text[:at]
    return text


def qualified(name: str) -> str:
    """With its namespaces and template arguments, but no result or parameters."""
    return _without_last(demangled(name), "(", ")").removeprefix("void ")


def plain(name: str) -> str:
    return _without_last(qualified(name), "<", ">").rpartition("::")[2]


def _spellings(name: str) -> list[set[str]]:
    """The ways to ask for it, in `_canonical` form, the most exact first."""
    full, scoped = demangled(name), qualified(name)
    bare = _without_last(scoped, "<", ">")
    short = plain(name) + scoped[len(bare) :]
    levels = [name], [full, full.removeprefix("void ")], [scoped], [short, bare], [plain(name)]
    return [set(map(_canonical, level)) for level in levels]


def matching(asked: str, mangled: Iterable[str]) -> list[str]:
    """The names that the most exact reading of `asked` fits."""
    wanted, spelled = _canonical(asked), {name: _spellings(name) for name in mangled}
    for level in zip(*spelled.values(), strict=True):
        if found := [name for name, ways in zip(spelled, level, strict=True) if wanted in ways]:
            return found
    return []


def is_from_source(name: str) -> bool:
    """As opposed to a variable that a compiler made up, such as that of a string."""
    return not re.match(
        r"\$str|_*\$_str|__(cudart|const|unnamed|lanewise|PRETTY_FUNCTION|func)_", name
    )


def parameter_types(name: str) -> list[str]:
    full = demangled(name)
    listed, found, depth = full[len(_without_last(full, "(", ")")) + 1 : -1], [""], 0
    for letter in listed:
        depth += (letter in "(<") - (letter in ")>")
        if letter == "," and depth == 0:
            found.append("")
        else:
            found[-1] += letter
    return [spelling.strip() for spelling in found if spelling]


def _canonical(spelling: str) -> str:
    """Drops what C++ leaves to taste: spaces, and the suffixes and casts of template arguments."""
    spelling = re.sub(r"(?<=[<,\s])\([\w: ]+\)(?=-?\d)", "", spelling)
    spelling = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", spelling)
    return re.sub(r"\s+", "", spelling)

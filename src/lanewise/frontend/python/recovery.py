"""Finds the text of a function that `exec` or `python -c` made, which Python does not keep."""

from __future__ import annotations
import __future__

import inspect
import linecache
import sys
import warnings
import zlib
from collections.abc import Iterator
from types import CodeType

_FILE_PREFIX = "<text "


def recovered_file(code: CodeType) -> str | None:
    """A name under which `linecache` has the text. Only text that compiles to the code counts."""
    marker = "lambda" if code.co_name == "<lambda>" else code.co_name
    for text in _strings_in_reach():
        if marker in text and _compiles_to(text, code):
            checksum = zlib.crc32(text.encode())
            file = f"{_FILE_PREFIX}{checksum:08x}, {len(text)} characters>"
            lines = text.replace("\r\n", "\n").split("\n")
            linecache.cache[file] = len(text), None, [f"{line}\n" for line in lines], file
            return file
    return None


def _strings_in_reach() -> Iterator[str]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        held = [*frame.f_locals.values(), *frame.f_code.co_consts, *frame.f_globals.values()]
        yield from (text for text in held if type(text) is str)
    yield from sys.orig_argv
    # A helper is first seen at a launch, when only the text of its kernel may be left.
    for file in list(linecache.cache):
        if file.startswith(_FILE_PREFIX):
            yield "".join(linecache.getlines(file))


def _compiles_to(text: str, code: CodeType) -> bool:
    flags = code.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        try:
            pending = [compile(text, code.co_filename, "exec", flags, dont_inherit=True)]
        except (SyntaxError, ValueError, RecursionError):
            return False
    for made in pending:
        pending += (inner for inner in made.co_consts if isinstance(inner, CodeType))
    return code in pending

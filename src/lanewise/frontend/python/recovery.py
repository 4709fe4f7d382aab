"""Finds the text of a function from `exec` or the prompt, which Python does not keep."""

from __future__ import annotations
import __future__

import inspect
import linecache
import re
import sys
import warnings
import zlib
from collections.abc import Iterator
from types import CodeType
from typing import Any

_FILE_PREFIX = "<text "
_STATEMENT = re.compile(r"^(?:@.*\n(?:[ \t)].*\n)*)*\S.*(?:\n[ \t)#].*)*", re.MULTILINE)
_MAX_TEXTS = 4096
_MAX_TEXT_LENGTH = 1 << 20

_compiled: dict[str | bytes, None] = {}
"""The latest texts that had no file, and may define a function."""


def _note_compilation(event: str, details: tuple[Any, ...]) -> None:
    if event == "compile" and str(details[1]).startswith("<") and type(details[0]) in (str, bytes):
        if len(_compiled) >= _MAX_TEXTS:
            _compiled.pop(next(iter(_compiled)), None)
        if len(details[0]) <= _MAX_TEXT_LENGTH:
            _compiled[details[0]] = None


sys.addaudithook(_note_compilation)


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
    for text in reversed(list(_compiled)):
        yield text if isinstance(text, str) else text.decode(errors="replace")
    yield from _typed_at_the_prompt()


def _typed_at_the_prompt() -> Iterator[str]:
    """Before Python 3.13, only the line editor remembers."""
    if editor := sys.modules.get("readline"):
        count = editor.get_current_history_length()
        history = "\n".join(editor.get_history_item(n + 1) or "" for n in range(count))
        yield from reversed(_STATEMENT.findall(history))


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

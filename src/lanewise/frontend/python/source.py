"""From a Python function to its syntax tree."""

from __future__ import annotations

import ast
import inspect
import linecache
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from lanewise.errors import CompileError, Location
from lanewise.frontend.python.liveness import FunctionNode, Liveness
from lanewise.frontend.python.recovery import recovered_file
from lanewise.frontend.python.signatures import parse_signature
from lanewise.frontend.python.spelling import normalize


class Definition:
    """A `def` or `lambda`, with what its syntax alone tells."""

    def __init__(self, node: FunctionNode) -> None:
        if isinstance(node, ast.Lambda):
            self.body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node.body)]
        else:
            self.body = node.body
        self.node = node
        self.liveness = Liveness(self.body)


class PythonFunction:
    """A kernel or a device function. Kernels may call any instance."""

    def __init__(
        self, py_func: Callable[..., Any], signature: Any = None, fastmath: bool = False
    ) -> None:
        if not inspect.isfunction(py_func):
            raise CompileError(
                f"{py_func!r} is not a Python function", "Compile a plain `def` or `lambda`."
            )
        self.py_func = py_func
        self.signature = None if signature is None else parse_signature(signature)
        self.fastmath = fastmath
        code = py_func.__code__
        file = code.co_filename
        linecache.checkcache(file)
        self._source_lines = linecache.getlines(file, py_func.__globals__)
        # A line cache may hold another text under a name that many share, such as "<string>".
        if (not self._source_lines or file == "<string>") and (found := recovered_file(code)):
            file, self._source_lines = found, linecache.getlines(found)
        self.location = Location(file, code.co_firstlineno)

    @cached_property
    def definition(self) -> Definition:
        code = self.py_func.__code__
        candidates = [
            node
            for node in _nodes_at(_parse("".join(self._source_lines)), code.co_firstlineno)
            if isinstance(node, FunctionNode) and _defines(node, code)
        ]
        if not candidates:
            raise CompileError(
                f"cannot find the source of `{code.co_name}`",
                "Define it in a file or a notebook cell. For `exec`, import Lanewise first. "
                "If its file has changed, import it again.",
                self.location,
            )
        normalize(candidates[-1])
        return Definition(candidates[-1])


def mentions(function: Any, name: str) -> bool:
    """Whether a name is in the code of a function, or of any that it names as a variable."""
    pending, seen = [function], set()
    while pending:
        function = pending.pop()
        function = (
            function.py_func if inspect.getattr_static(function, "py_func", None) else function
        )
        if not inspect.isfunction(function) or function in seen:
            continue
        seen.add(function)
        names = function.__code__.co_names
        if name in (*names, function.__name__):
            return True
        pending += [function.__globals__.get(each) for each in names]
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                pending.append(cell.cell_contents)
    return False


@lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module:
    # Python gave these warnings when it read the file.
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text.removeprefix("\ufeff"))
        except (SyntaxError, ValueError):
            return ast.Module([], [])


def _first_line(node: ast.AST) -> int:
    return getattr([*getattr(node, "decorator_list", ()), node][0], "lineno", 0)


def _nodes_at(parent: ast.AST, line: int) -> Iterator[ast.AST]:
    """The nodes that span a line, outermost first."""
    pending = [parent]
    for outer in pending:
        for node in ast.iter_child_nodes(outer):
            if _first_line(node) <= line <= getattr(node, "end_lineno", line):
                pending.append(node)
                yield node


def _defines(node: FunctionNode, code: CodeType) -> bool:
    if _first_line(node) != code.co_firstlineno:
        return False
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    # Several lambdas can share a line. The instructions say which one this is.
    return code.co_name == "<lambda>" and all(
        start <= (line, column) and (last_line, last_column) <= end
        for line, last_line, column, last_column in code.co_positions()
        if last_column
    )

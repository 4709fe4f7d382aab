"""From a Python function to its syntax tree."""

from __future__ import annotations

import ast
import inspect
import linecache
import operator
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from lanewise.errors import CompileError, Location
from lanewise.frontend.python.liveness import FunctionNode, Liveness
from lanewise.frontend.python.signatures import parse_signature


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
        self.location = Location(py_func.__code__.co_filename, py_func.__code__.co_firstlineno)
        linecache.checkcache(self.location.file)
        self._source_lines = linecache.getlines(self.location.file, py_func.__globals__)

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
                "Define it with a plain `def` in a file or a notebook cell, not with `exec` or at "
                "the prompt. If its file has changed, import it again.",
                self.location,
            )
        return Definition(_LiteralFolder().visit(candidates[-1]))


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
    for node in ast.iter_child_nodes(parent):
        if _first_line(node) <= line <= getattr(node, "end_lineno", line):
            yield node
            yield from _nodes_at(node, line)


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


_PYTHON_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_LARGEST_FOLDED_EXPONENT = 1024


class _LiteralFolder(ast.NodeTransformer):
    """Numba reads bytecode, where Python has already worked out `2**64 - 1` and `2**-3`."""

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return self._folded(node, node.operand)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return self._folded(node, node.left, node.right)

    def _folded(self, node: ast.UnaryOp | ast.BinOp, *operands: ast.expr) -> ast.AST:
        numbers: list[Any] = [getattr(operand, "value", None) for operand in operands]
        if not all(type(number) in (int, float) for number in numbers):
            return node
        if isinstance(node.op, ast.Pow | ast.LShift) and numbers[1] > _LARGEST_FOLDED_EXPONENT:
            return node
        try:
            folded = _PYTHON_OPERATORS[type(node.op)](*numbers)
        except (ArithmeticError, KeyError, TypeError, ValueError):
            return node
        return ast.copy_location(ast.Constant(folded), node)

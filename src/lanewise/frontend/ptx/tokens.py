"""Cuts PTX text into tokens, and reads the constant expressions among them."""

from __future__ import annotations

import operator
import re
from bisect import bisect
from collections.abc import Callable
from typing import Any

from lanewise.errors import CompileError, Location

_TOKEN = re.compile(
    r"""(?:\s+|//[^\n]*|/\*.*?\*/|\.section\s+[.\w]+\s*\{[^{}]*\})*+
    ( [%$_a-zA-Z][\w$]*(?:\.\w+(?:::\w+)*)*
    | 0[xXfFdDbB][0-9a-fA-F]+U? | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?U?
    | \.\w+(?:::\w+)* | "(?:[^"\\\n]|\\.)*" | << | >> | . | \Z )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})U?")
_DECIMAL = re.compile(r"([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
MAX_NESTING = 100


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a + b, float):
        return a / b
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_BINARY: dict[str, tuple[int, Callable[[Any, Any], Any]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << min(b, 64)),
    ">>": (4, operator.rshift),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, _divide),
}
_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda number: int(not number),
}


def is_name(token: str) -> bool:
    return token[:1].isalpha() or token[:1] in ("%", "$", "_")


class Tokens:
    def __init__(self, text: str, path: str) -> None:
        self.text, self.path = text, path
        matches = list(_TOKEN.finditer(text))
        self.words = [match[1] for match in matches] + ["", ""]
        """Ends with empty words."""
        end = max(len(text.rstrip()) - 1, 0)
        self.starts = [min(match.start(1), end) for match in matches] + [end, end]
        self._line_ends = [match.end() for match in re.finditer("\n", text)]
        self.at = 0

    def location(self) -> Location:
        return Location(self.path, bisect(self._line_ends, self.starts[self.at]) + 1)

    def error(self, problem: str) -> CompileError:
        return CompileError(f"malformed PTX: {problem}", "", self.location())

    def unexpected(self, wanted: str) -> CompileError:
        found = repr(self.peek()[:40]) if self.peek() else "the end of the text"
        return self.error(f"expected {wanted}, but found {found}")

    def peek(self, ahead: int = 0) -> str:
        return self.words[self.at + ahead]

    def next(self) -> str:
        word = self.words[self.at]
        if not word:
            raise self.error("the text ends in the middle of a statement")
        self.at += 1
        return word

    def accept(self, word: str) -> bool:
        if self.words[self.at] != word:
            return False
        self.at += 1
        return True

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.unexpected(f"`{word}`")

    def name(self) -> str:
        if not is_name(self.peek()):
            raise self.unexpected("a name")
        return self.next()

    def string(self) -> str:
        if len(self.peek()) < 2 or self.peek()[0] != '"':
            raise self.unexpected("a string")
        return self.next()[1:-1]

    def natural(self) -> int:
        """A lone integer, with no sign or operator."""
        match = _INTEGER.fullmatch(self.peek())
        if not match:
            raise self.unexpected("a number")
        self.at += 1
        digits = match[1]
        return int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)

    def integer(self) -> int:
        number = self.number()
        if isinstance(number, float):
            raise self.error(f"expected an integer, but found {number}")
        return number

    def number(self, binding: int = 0, depth: int = 0) -> int | float:
        """A constant expression, as far as its operators bind more tightly than `binding`."""
        if depth > MAX_NESTING:
            raise self.error("this expression is nested too deeply")
        try:
            left: int | float = self._factor(depth)
            while self.peek() in _BINARY and _BINARY[self.peek()][0] > binding:
                strength, combine = _BINARY[self.next()]
                left = combine(left, self.number(strength, depth + 1))
        except (ArithmeticError, TypeError, ValueError):
            raise self.error("this constant expression has no value") from None
        return left if isinstance(left, float) or abs(left) < 2**64 else left % 2**64

    def _factor(self, depth: int) -> Any:
        if self.peek() in _UNARY:
            return _UNARY[self.next()](self.number(7, depth + 1))
        if self.accept("("):
            inner = self.number(0, depth + 1)
            self.expect(")")
            return inner
        return float(self.next()) if _DECIMAL.fullmatch(self.peek()) else self.natural()

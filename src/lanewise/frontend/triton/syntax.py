"""Parses MLIR's generic form, in which every op reads alike:

%r:2 = "name"(%a, %b)[^next] <{properties}> ({regions}) {hints} : (types) -> (types) loc(...)
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from lanewise.errors import NOWHERE, CompileError, Location

_Item = TypeVar("_Item")

_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf"{_STRING}|//.*|->|[\w%^#!@$.+-]+|\S")
_ALIAS = re.compile(r"^(#loc\d*) = (.*)$", re.MULTILINE)
_POSITION = re.compile(rf"({_STRING}):(\d+)|#loc\d*")
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}


@dataclass(eq=False)
class Block:
    label: str
    arguments: dict[str, str]
    """The type of each."""
    operations: list[Operation] = field(default_factory=list)


@dataclass(eq=False)
class Operation:
    name: str
    results: list[str]
    operands: list[str]
    successors: list[str]
    properties: dict[str, str]
    regions: list[list[Block]]
    hints: dict[str, str]
    result_types: list[str]
    positions: list[Location]
    """Where it was written, and then each call that led there."""


def parse(text: str) -> Operation:
    try:
        return _Parser(_ALIAS.sub("", text), dict(_ALIAS.findall(text))).operation()
    except (LookupError, ValueError, RecursionError) as error:
        problem = f"Triton's IR is in a form that cannot be read ({error!r})"
        raise CompileError(problem, "Use a supported release of Triton.") from None


def unquoted(string: str) -> str:
    """MLIR escapes a byte as two hexadecimal digits."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes.fromhex(escape[1].decode()) if escape[1] else b"\\"

    return os.fsdecode(re.sub(rb"\\(?:([0-9A-F]{2})|\\)", byte, string[1:-1].encode()))


class _Parser:
    def __init__(self, text: str, aliases: dict[str, str]) -> None:
        self.text, self.aliases = text, aliases
        self.tokens = [x for x in _TOKEN.finditer(text) if not x[0].startswith("//")]
        self.at = 0

    @property
    def next(self) -> str:
        return self.tokens[self.at][0] if self.at < len(self.tokens) else ""

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1][0]

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def listed(self, opening: str, item: Callable[[], _Item]) -> list[_Item]:
        """The items between brackets, or none if no such bracket opens here."""
        items = []
        if self.accept(opening):
            while not self.accept(_CLOSING[opening]):
                items.append(item())
                self.accept(",")
        return items

    def group(self) -> str:
        """A token, or all up to the bracket that matches it."""
        start = self.tokens[self.at].start()
        if closing := _CLOSING.get(self.take()):
            while not self.accept(closing):
                self.group()
        return self.text[start : self.tokens[self.at - 1].end()]

    def type(self) -> str:
        return self.take() + (self.group() if self.next == "<" else "")

    def entry(self) -> tuple[str, str]:
        key = self.take()
        if not self.accept("="):
            return key, "unit"
        start = self.tokens[self.at].start()
        while self.next not in ",}":
            self.group()
        return key, self.text[start : self.tokens[self.at - 1].end()]

    def positions(self, text: str) -> Iterator[Location]:
        for found in _POSITION.finditer(text):
            if found[1]:
                yield Location(unquoted(found[1]), int(found[2]))
            else:
                yield from self.positions(self.aliases[found[0]])

    def location(self) -> list[Location]:
        return (list(self.positions(self.group())) if self.accept("loc") else []) or [NOWHERE]

    def operation(self) -> Operation:
        results = []
        while self.next.startswith("%"):
            name = self.take()
            if not self.accept(":"):
                results.append(name)
            elif (count := int(self.take())) < len(self.tokens):
                results += [f"{name}#{n}" for n in range(count)]
            else:
                raise ValueError(f"{count} results")
            self.take()
        name = unquoted(self.take())
        operands, successors = self.listed("(", self.take), self.listed("[", self.take)
        properties = dict(self.listed("{", self.entry)) if self.accept("<") else {}
        self.accept(">")
        regions, hints = self.listed("(", self.region), dict(self.listed("{", self.entry))
        self.take(), self.group(), self.take()
        types = self.listed("(", self.type) if self.next == "(" else [self.type()]
        parts = results, operands, successors, properties, regions, hints, types
        return Operation(name, *parts, self.location())

    def argument(self) -> tuple[str, str]:
        name, _, type = self.take(), self.take(), self.type()
        self.location()
        return name, type

    def region(self) -> list[Block]:
        blocks: list[Block] = []
        self.take()
        while not self.accept("}"):
            if self.next.startswith("^"):
                blocks.append(Block(self.take(), dict(self.listed("(", self.argument))))
                self.take()
                continue
            blocks = blocks or [Block("^bb0", {})]
            blocks[-1].operations.append(self.operation())
        return blocks

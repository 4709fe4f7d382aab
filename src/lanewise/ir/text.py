"""The IR as text, and back.

    kernel 'halve' block=(32, 1, 1) warp_size=32 max_grid=(1, 1, 1) {
      %0:global = param [(0, 'x', None, None, True)]
      %1:f32 = loop 4:i64, 1.0:f32 { %2:i64, %3:f32
        %4:f32 = fmul %3, 0.5:f32
        yield %4
      }
      store %0, %1
      yield
    }

Source positions are left out, so that two spellings can print alike. A parsed op's position is its
line in the text.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator

from lanewise.errors import CompileError, Location
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant, is_undefined, undefined
from lanewise.ir.ops import OPCODES
from lanewise.ir.types import Type, shaped
from lanewise.ir.verifier import InvalidIR, verify


def to_text(kernel: Kernel) -> str:
    names: dict[Value, str] = {}

    def define(values: list[Value]) -> str:
        for value in values:
            names[value] = f"%{len(names)}"
        return ", ".join(f"{names[value]}:{value.type}" for value in values)

    def use(value: Value) -> str:
        if value.number is None:
            return names.get(value, "%undeclared")
        if value.number != value.number and math.copysign(1, value.number) < 0:
            return f"-nan:{value.type}"
        return f"{'undefined' if is_undefined(value) else value.number}:{value.type}"

    def lines(region: Region, indent: str) -> Iterator[str]:
        for op in region.ops:
            attribute = tuple(op.attribute) if isinstance(op.attribute, tuple) else op.attribute
            words = [
                op.results and f"{define(op.results)} =",
                op.opcode.name,
                ", ".join(map(use, op.operands)),
                attribute is not None and f"[{attribute!r}]",
            ]
            head = " ".join(word for word in words if isinstance(word, str) and word)
            for inner in op.regions:
                yield f"{indent}{head} {{ {define(inner.arguments)}".rstrip()
                yield from lines(inner, indent + "  ")
                head = "} else"
            yield indent + ("}" if op.regions else head)

    facts = f"block={kernel.block} warp_size={kernel.warp_size} max_grid={kernel.max_grid}"
    return "\n".join([f"kernel {kernel.name!r} {facts} {{", *lines(kernel.body, "  "), "}\n"])


_HEAD = re.compile(r"kernel ('.*') block=(\(.*\)) warp_size=(\d+) max_grid=(\(.*\)) \{")
_OP = re.compile(
    r"(?:(?P<results>%[^=]*) = )?(?P<opcode>\w+)(?P<operands>[^\[{]*)"
    r"(?:\[(?P<attribute>.*)\])?(?P<region>\{.*)?"
)


def parse(text: str, file: str = "<ir>") -> Kernel:
    parser = _Parser(text, file)
    try:
        kernel = parser.kernel()
        verify(kernel)
    except InvalidIR as error:
        raise CompileError(f"invalid IR: {error}") from None
    except (ValueError, TypeError, KeyError, SyntaxError, OverflowError) as error:
        cause = f"unknown name {error}" if isinstance(error, KeyError) else str(error)
        raise CompileError(f"malformed IR: {cause}", location=parser.location) from None
    return kernel


def _items(text: str | None) -> list[str]:
    return (text or "").replace(",", " ").split()


def _type(text: str) -> Type:
    *extents, name = text.split("x")
    return shaped(name, tuple(map(int, extents)))


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        stripped = enumerate(map(str.strip, text.split("\n")), 1)
        self.lines = ((n, line) for n, line in stripped if line and not line.startswith("#"))
        self.location = Location(file, 1)
        self.values: dict[str, Value] = {}

    def next_line(self) -> str:
        for number, line in self.lines:
            self.location = self.location._replace(line=number)
            return line
        raise ValueError("the text ends early")

    def kernel(self) -> Kernel:
        head = _HEAD.fullmatch(self.next_line())
        if head is None:
            raise ValueError("expected the kernel's heading")
        name, block, warp_size, max_grid = map(ast.literal_eval, head.groups())
        return Kernel(name, self.regions("")[0], block, warp_size, max_grid)

    def regions(self, arguments: str) -> list[Region]:
        region = Region()
        region.arguments = self.define(arguments, None)
        while not (line := self.next_line()).startswith("}"):
            region.ops.append(self.op(line))
        return [region, *self.regions("")] if line == "} else {" else [region]

    def op(self, line: str) -> Op:
        parts = _OP.fullmatch(line)
        if parts is None:
            raise ValueError("expected an op")
        opcode = OPCODES[parts["opcode"]]
        op = Op(opcode, map(self.use, _items(parts["operands"])), location=self.location)
        if parts["attribute"] is not None:
            literal = ast.literal_eval(parts["attribute"])
            op.attribute = opcode.attribute(literal) if opcode.attribute else literal
        if parts["region"]:
            op.regions = self.regions(parts["region"][1:])
        op.results = self.define(parts["results"], op)
        return op

    def define(self, text: str | None, op: Op | None) -> list[Value]:
        declared = [item.split(":") for item in _items(text)]
        self.values.update({name: Value(_type(type), op) for name, type in declared})
        return [self.values[name] for name, _ in declared]

    def use(self, text: str) -> Value:
        if text.startswith("%"):
            return self.values[text]
        number, type_name = text.split(":")
        type = _type(type_name)
        if number == "undefined":
            return undefined(type)
        return constant(type, float(number) if type.kind == "float" else int(number))

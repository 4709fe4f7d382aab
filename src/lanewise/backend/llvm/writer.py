"""Writes LLVM IR as text, with structured control flow.

llvmlite's own builder makes an object for every instruction and vector element, which would cost
more than all of our passes together.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import reduce
from itertools import count
from typing import Any, NamedTuple


class Operand(NamedTuple):
    element: str
    name: str
    width: int = 0
    """The number of elements of a vector; zero for a scalar."""

    @property
    def type(self) -> str:
        return vector_type(self.element, self.width)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, number: float) -> Operand:
        return literal(self.element, number, self.width)


Code = list[Any]
"""Lines, and nested lists that are filled in later."""


def vector_type(element: str, width: int) -> str:
    return f"<{width} x {element}>" if width else element


def bits_of(element: str) -> int:
    return {"float": 32, "double": 64, "ptr": 64}.get(element) or int(element[1:])


def literal(element: str, number: float, width: int = 0) -> Operand:
    if element in ("float", "double"):
        text = "0x" + struct.pack(">d", number).hex()
    else:
        text = str(int(number))
    return Operand(element, f"splat ({element} {text})" if width else text, width)


def literals(element: str, numbers: Sequence[int]) -> Operand:
    return Operand(element, f"<{', '.join(f'{element} {n}' for n in numbers)}>", len(numbers))


def i64(number: int) -> Operand:
    return Operand("i64", str(number))


def symbol(name: str) -> str:
    """An identifier that any assembler takes, whatever the user called the thing."""
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


def _mangled(operand: Operand) -> str:
    element = {"float": "f32", "double": "f64", "ptr": "p0"}.get(operand.element, operand.element)
    return f"v{operand.width}{element}" if operand.width else element


_METADATA = """\
!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.unroll.full"}
!3 = distinct !{!3, !4}
!4 = !{!"llvm.loop.unroll.count", i32 8}
!5 = !{i32 1}
!6 = !{}
"""


class Unrolling(StrEnum):
    NONE = ""
    FULL = ", !llvm.loop !1"
    EIGHTFOLD = ", !llvm.loop !3"


class Module:
    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.declarations: dict[str, str] = {}
        self._tables: dict[str, str] = {}

    def table(self, element: str, numbers: Iterable[int]) -> Operand:
        items = [f"{element} {number}" for number in numbers]
        return self._constant(f"[{len(items)} x {element}] [{', '.join(items)}]")

    def bytes(self, data: bytes) -> Operand:
        escaped = "\\" + data.hex("\\") if data else ""
        return self._constant(f'[{len(data)} x i8] c"{escaped}"')

    def _constant(self, text: str) -> Operand:
        return Operand("ptr", self._tables.setdefault(text, f"@.table{len(self._tables)}"))

    def __str__(self) -> str:
        defined = {function.address.name for function in self.functions}
        parts = [text for name, text in self.declarations.items() if name not in defined]
        parts += [f"{n} = private constant {text}, align 16" for text, n in self._tables.items()]
        parts += map(str, self.functions)
        return "\n".join([*parts, _METADATA])


class Function:
    def __init__(
        self,
        module: Module,
        name: str,
        result: str,
        parameters: Sequence[str],
        attributes: str = "",
    ) -> None:
        module.functions.append(self)
        self.module = module
        self.address = Operand("ptr", f'@"{name}"')
        self.parameters = [Operand(type, f"%p{n}") for n, type in enumerate(parameters)]
        signature = ", ".join(map(str, self.parameters))
        self._head = f"define {result} {self.address.name}({signature}) nounwind {attributes} {{"
        self._numbers = count()
        self.prologue: Code = []
        self._all: Code = [self.prologue]
        self._code = self._all

    def __str__(self) -> str:
        def lines(code: Code) -> Iterator[str]:
            for item in code:
                yield from lines(item) if isinstance(item, list) else (item,)

        return "\n".join([self._head, *lines(self._all), "}"])

    def do(self, instruction: str) -> None:
        self._code.append(instruction)

    def value(self, element: str, instruction: str, width: int = 0) -> Operand:
        name = f"%v{next(self._numbers)}"
        self._code.append(f"{name} = {instruction}")
        return Operand(element, name, width)

    def gap(self) -> Code:
        """A place for straight-line code that is not yet known."""
        gap: Code = []
        self._code.append(gap)
        return gap

    @contextmanager
    def filling(self, gap: Code) -> Iterator[None]:
        before, self._code = self._code, gap
        yield
        self._code = before

    # Instructions

    def binary(self, name: str, a: Operand, b: Operand | int) -> Operand:
        b = b if isinstance(b, Operand) else a.like(b)
        return self.value(a.element, f"{name} {a}, {b.name}", a.width)

    def compare(self, predicate: str, a: Operand, b: Operand | float) -> Operand:
        b = b if isinstance(b, Operand) else a.like(b)
        kind = "fcmp" if a.element in ("float", "double") else "icmp"
        return self.value("i1", f"{kind} {predicate} {a}, {b.name}", a.width)

    def any_of(self, operands: Iterable[Operand]) -> Operand:
        return reduce(lambda a, b: self.binary("or", a, b), operands)

    def invert(self, a: Operand) -> Operand:
        return self.binary("xor", a, -1)

    def select(
        self, condition: Operand, a: Operand, b: Operand, *, rarely: bool = False
    ) -> Operand:
        return self.value(
            a.element, f"select {condition}, {a}, {b}" + ", !prof !0" * rarely, a.width
        )

    def cast(self, name: str, a: Operand, element: str, width: int | None = None) -> Operand:
        width = a.width if width is None else width
        if (a.element, a.width) == (element, width):
            return a
        return self.value(element, f"{name} {a} to {vector_type(element, width)}", width)

    def resize(self, a: Operand, element: str, signed: bool = False) -> Operand:
        wider = bits_of(element) > bits_of(a.element)
        return self.cast(("sext" if signed else "zext") if wider else "trunc", a, element)

    def freeze(self, a: Operand) -> Operand:
        return self.value(a.element, f"freeze {a}", a.width)

    def pack(self, scalars: Sequence[Operand]) -> Operand:
        vector = Operand(scalars[0].element, "poison", len(scalars))
        for index, scalar in enumerate(scalars):
            text = f"insertelement {vector}, {scalar}, i32 {index}"
            vector = self.value(vector.element, text, vector.width)
        return vector

    def permute(self, a: Operand, order: Sequence[int], b: Operand | None = None) -> Operand:
        if list(order) == list(range(a.width)):
            return a
        indices = literals("i32", order) if any(order) else f"<{len(order)} x i32> zeroinitializer"
        text = f"shufflevector {a}, {b or a._replace(name='poison')}, {indices}"
        return self.value(a.element, text, len(order))

    def splat(self, scalar: Operand, width: int) -> Operand:
        return self.permute(self.pack([scalar]), [0] * width)

    def concatenate(self, vectors: Sequence[Operand]) -> Operand:
        """The vectors are alike. The last is repeated until their number is a power of two."""
        while len(vectors) > 1:
            vectors = [*vectors, vectors[-1]] if len(vectors) % 2 else vectors
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [self.permute(a, range(2 * a.width), b) for a, b in pairs]
        return vectors[0]

    def extract(self, vector: Operand, index: int) -> Operand:
        return self.value(vector.element, f"extractelement {vector}, i32 {index}")

    def call(
        self, result: str, callee: str | Operand, *arguments: Operand, width: int = 0
    ) -> Operand:
        type = vector_type(result, width)
        if isinstance(callee, str):
            types = ", ".join(argument.type for argument in arguments)
            callee = Operand("ptr", f'@"{callee}"')
            self.module.declarations[callee.name] = f"declare {type} {callee.name}({types})"
        text = f"call {type} {callee.name}({', '.join(map(str, arguments))})"
        if result != "void":
            return self.value(result, text, width)
        self.do(text)
        return Operand("void", "")

    def intrinsic(self, name: str, *arguments: Operand) -> Operand:
        """One whose result is like its first argument."""
        first = arguments[0]
        return self.call(
            first.element, f"llvm.{name}.{_mangled(first)}", *arguments, width=first.width
        )

    def reduce(self, name: str, vector: Operand) -> Operand:
        return self.call(vector.element, f"llvm.vector.reduce.{name}.{_mangled(vector)}", vector)

    # Memory

    def stack(self, element: str, length: int = 1, width: int = 0) -> Operand:
        with self.filling(self.prologue):
            type = vector_type(element, width)
            return self.value("ptr", f"alloca [{length} x {type}], align {64 if width else 8}")

    def variable(self, initial: Operand) -> Operand:
        address = self.stack(initial.element, width=initial.width)
        self.store(address, initial)
        return address

    def index(self, base: Operand, element: str, index: Operand | int) -> Operand:
        index = index if isinstance(index, Operand) else i64(index)
        return self.value("ptr", f"getelementptr {element}, {base}, {index}")

    def pointer(self, address: Operand) -> Operand:
        return self.cast("inttoptr", address, "ptr")

    def load(
        self, element: str, address: Operand, width: int = 0, invariant: bool = False
    ) -> Operand:
        text = f"load {vector_type(element, width)}, {address}, align 1"
        return self.value(element, text + ", !invariant.load !6" * invariant, width)

    def store(self, address: Operand, value: Operand) -> None:
        self.do(f"store {value}, {address}, align 1")

    def update(self, address: Operand, name: str, by: Operand) -> Operand:
        """Combines a variable with a value, and gives the new contents."""
        updated = self.binary(name, self.load(by.element, address, by.width), by)
        self.store(address, updated)
        return updated

    def masked_load(self, address: Operand, mask: Operand, element: str) -> Operand:
        zeros = literal(element, 0, mask.width)
        name = f"llvm.masked.load.{_mangled(zeros)}.p0"
        return self.call(element, name, address, mask, zeros, width=mask.width)

    def masked_store(self, address: Operand, mask: Operand, value: Operand) -> None:
        self.call("void", f"llvm.masked.store.{_mangled(value)}.p0", value, address, mask)

    def store_around_caches(self, address: Operand, value: Operand, alignment: int) -> None:
        self.do(f"store {value}, {address}, align {alignment}, !nontemporal !5")

    def prefetch(self, address: Operand) -> None:
        for_reading, second_level, data = (literal("i32", n) for n in (0, 2, 1))
        self.call("void", "llvm.prefetch.p0", address, for_reading, second_level, data)

    def atomic(self, name: str, address: Operand, value: Operand) -> Operand:
        return self.value(value.element, f"atomicrmw {name} {address}, {value} seq_cst")

    # Control flow

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def begin(self, label: str) -> None:
        """Falls through into a new block."""
        self.do(f"br label %{label}\n{label}:")

    def jump(self, label: str, metadata: str = "") -> None:
        self.do(f"br label %{label}{metadata}\n{self.label()}:")

    def jump_if(self, condition: Operand, label: str, rarely: bool = False) -> None:
        onward = self.label()
        weights = ", !prof !0" if rarely else ""
        self.do(f"br {condition}, label %{label}, label %{onward}{weights}\n{onward}:")

    def finish(self, result: Operand | None = None) -> None:
        self.do(f"ret {result or 'void'}")

    def return_early(self, result: Operand | None = None) -> None:
        self.do(f"ret {result or 'void'}\n{self.label()}:")

    @contextmanager
    def when(self, condition: Operand, rarely: bool = False) -> Iterator[None]:
        inside, after = self.label(), self.label()
        weights = ", !prof !0" if rarely else ""
        self.do(f"br {condition}, label %{inside}, label %{after}{weights}\n{inside}:")
        yield
        self.begin(after)

    @contextmanager
    def block(self) -> Iterator[str]:
        """Gives the label of the block's end."""
        end = self.label()
        yield end
        self.begin(end)

    @contextmanager
    def loop(self, unrolling: Unrolling = Unrolling.NONE) -> Iterator[str]:
        """Repeats until a jump to the label that it gives."""
        top = self.label()
        with self.block() as end:
            self.begin(top)
            yield end
            self.jump(top, unrolling)

    @contextmanager
    def counting(
        self, start: Operand, stop: Operand | None = None, unrolling: Unrolling = Unrolling.NONE
    ) -> Iterator[tuple[Operand, str]]:
        counter = self.variable(start)
        with self.loop(unrolling) as end:
            number = self.load(start.element, counter)
            if stop is not None:
                self.jump_if(self.compare("sge", number, stop), end)
            yield number, end
            self.store(counter, self.binary("add", number, 1))

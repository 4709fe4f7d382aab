"""From PTX text to `syntax`. It knows the grammar, and nothing of what instructions mean."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from lanewise.errors import CompileError, Location
from lanewise.frontend.ptx.syntax import (
    B64,
    TYPES,
    Address,
    Function,
    Generic,
    Group,
    Immediate,
    Instruction,
    Label,
    Module,
    Negated,
    Operand,
    PtxType,
    Register,
    Symbol,
    Variable,
)
from lanewise.frontend.ptx.tokens import MAX_NESTING, Tokens, is_name

_SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const")
_LINKAGES = (".visible", ".extern", ".weak", ".common")
_OPAQUE_TYPES = {".texref": B64, ".samplerref": B64, ".surfref": B64, ".b128": PtxType("b128", 128)}
_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_MAX_VARIABLE_BYTES = 2**36

OwnName = Callable[[str], str | None]
"""What locations call a source file that `.loc` names, or None if it is not the user's own."""

_Spot = tuple[int, int, int]
"""The file number, line and column of a `.loc`."""


def parse(text: str, path: str, own_name: OwnName = lambda file: None) -> Module:
    return _Parser(text, path, own_name).run()


@dataclass
class _Scope:
    names: dict[str, Operand] = field(default_factory=dict)
    numbered: dict[str, tuple[int, PtxType]] = field(default_factory=dict)
    """`%r<9>` declares nine registers, which are made as they are met."""

    def find(self, name: str) -> Operand | None:
        if name not in self.names and self.numbered:
            for cut in range(max(len(name.rstrip("0123456789")), len(name) - 10), len(name)):
                count, type = self.numbered.get(name[:cut], (0, B64))
                if int(name[cut:]) < count:
                    self.names[name] = Register(name, type)
        return self.names.get(name)


class _Parser:
    def __init__(self, text: str, path: str, own_name: OwnName) -> None:
        self.tokens = Tokens(text, path)
        self.module = Module()
        self.scopes = [_Scope()]
        self.own_name = own_name
        self.own_files: dict[int, str] = {}
        self.spots: dict[_Spot, Location | None] = {}
        self.source: Location | None = None
        self.labels: dict[int, dict[str, Operand]] = {}
        """Those of each scope, by the position of its brace."""

    def run(self) -> Module:
        tokens = self.tokens
        self.look_ahead()
        tokens.expect(".version")
        tokens.number()
        while tokens.peek():
            self.top_level()
        return self.module

    def look_ahead(self) -> None:
        """Files and labels are used before they are declared."""
        tokens, braces = self.tokens, [-1]
        for at, word in enumerate(tokens.words):
            if word == "{":
                braces.append(at)
            elif word == "}" and len(braces) > 1:
                braces.pop()
            elif word == ":":
                name, labels = tokens.words[at - 1], self.labels.setdefault(braces[-1], {})
                if name in labels:
                    tokens.at = at
                    raise tokens.error(f"the label `{name}` is defined twice")
                labels[name] = Label(name)
            elif word == ".file":
                tokens.at = at + 1
                number, file = tokens.natural(), _unescaped(tokens.string())
                if own := self.own_name(file):
                    self.own_files[number] = own
        tokens.at = 0

    def top_level(self) -> None:
        tokens = self.tokens
        if tokens.accept(".target"):
            self.separated(tokens.name)
        elif tokens.accept(".address_size"):
            if tokens.peek() != "64":
                raise tokens.unexpected("an address size of 64")
            tokens.next()
        elif not self.annotation():
            while tokens.peek() in _LINKAGES:
                tokens.next()
            if tokens.peek() in (".entry", ".func"):
                self.function()
            elif tokens.accept(".alias"):
                alias = tokens.name()
                tokens.expect(",")
                if tokens.peek() not in self.module.functions:
                    raise tokens.unexpected("a function")
                self.module.functions[alias] = self.module.functions[tokens.next()]
                tokens.expect(";")
            elif tokens.peek() in _SPACES[2:]:
                self.module.variables += [v for v in self.declaration() if isinstance(v, Variable)]
                tokens.expect(";")
            else:
                raise tokens.unexpected("a kernel, a function or a variable")

    def annotation(self) -> bool:
        tokens = self.tokens
        if tokens.accept(".loc"):
            self.loc()
        elif tokens.accept(".file"):
            tokens.natural()
            self.separated(tokens.next)
        elif tokens.accept(".pragma"):
            self.separated(tokens.string)
            tokens.expect(";")
        else:
            return False
        return True

    def loc(self) -> None:
        tokens = self.tokens
        file, line, _ = spot = tokens.natural(), tokens.natural(), tokens.natural()
        caller = None
        while tokens.accept(","):
            if tokens.name() == "inlined_at":
                caller = self.spots.get((tokens.natural(), tokens.natural(), tokens.natural()))
            elif tokens.next() and tokens.accept("+"):
                tokens.natural()
        own = file in self.own_files
        if line:
            self.spots[spot] = Location(self.own_files[file], line) if own else caller
            self.source = self.spots[spot]

    def separated(self, item: Callable[[], object]) -> None:
        item()
        while self.tokens.accept(","):
            item()

    # Declarations

    def function(self) -> None:
        tokens, where = self.tokens, self.tokens.location()
        is_kernel = tokens.next() == ".entry"
        self.scopes.append(_Scope())
        results = self.parameters()
        function = Function(tokens.name(), is_kernel, results, self.parameters(), where)
        self.source = None
        while tokens.peek().startswith("."):
            if not self.annotation():
                numbers = function.directives[tokens.next()[1:]] = []
                while tokens.peek()[:1].isdigit() or tokens.accept(","):
                    numbers.append(tokens.natural())
        known = self.module.functions.setdefault(function.name, function)
        if not tokens.accept(";"):
            if known.body is not None:
                raise CompileError(f"malformed PTX: `{function.name}` is defined twice", "", where)
            function.body = []
            self.block(function, function.body)
            self.module.functions[function.name] = function
        self.scopes.pop()

    def parameters(self) -> list[Variable | Register]:
        tokens, found = self.tokens, []
        if tokens.accept("(") and not tokens.accept(")"):
            while True:
                if tokens.peek() not in (".param", ".reg"):
                    raise tokens.unexpected("`.param`")
                found += self.declaration(single=True)
                if not tokens.accept(","):
                    break
            tokens.expect(")")
        return found

    def declaration(self, single: bool = False) -> list[Variable | Register]:
        tokens, space = self.tokens, self.tokens.next()[1:]
        type, alignment, lanes = None, 0, 1
        while tokens.peek().startswith("."):
            word = tokens.peek()
            known = word in (".align", ".attribute", ".ptr", ".v2", ".v4", *_SPACES)
            if not known and not (type := TYPES.get(word[1:]) or _OPAQUE_TYPES.get(word)):
                raise tokens.unexpected("a type")
            tokens.next()
            if word == ".align":
                number = tokens.natural()
                # After `.ptr`, it is the alignment of what the parameter points to.
                alignment = alignment if type and space == "param" else number
            elif word == ".attribute":
                while tokens.next() != ")":
                    pass
            elif word in (".v2", ".v4"):
                lanes = int(word[2])
        if type is None or (type.bits == 1 and space != "reg"):
            raise tokens.unexpected("a type")
        declared: list[Variable | Register] = []
        while True:
            if space == "reg":
                declared += self.registers(type, lanes)
            else:
                declared.append(self.variable(space, type, lanes, alignment or type.size * lanes))
            if single or not tokens.accept(","):
                return declared

    def registers(self, type: PtxType, lanes: int) -> list[Register]:
        tokens, scope = self.tokens, self.scopes[-1]
        name = tokens.name()
        if tokens.accept("<"):
            scope.numbered[name] = tokens.natural(), type
            tokens.expect(">")
            return []
        made = [Register(name, type) for _ in range(lanes)]
        scope.names[name] = made[0] if lanes == 1 else Group(tuple(made))
        for suffixes in ("xyzw", "rgba") if lanes > 1 else ():
            scope.names.update({f"{name}.{s}": r for s, r in zip(suffixes, made, strict=False)})
        return made

    def variable(self, space: str, type: PtxType, lanes: int, alignment: int) -> Variable:
        tokens, where = self.tokens, self.tokens.location()
        name, extents = tokens.name(), [lanes] * (lanes > 1)
        while tokens.accept("["):
            extents.append(0 if tokens.peek() == "]" else tokens.integer())
            tokens.expect("]")
        count = math.prod(extents)
        if not 0 <= count * type.size <= _MAX_VARIABLE_BYTES or alignment.bit_count() != 1:
            raise tokens.error(f"`{name}` has an impossible size or alignment")
        variable = Variable(name, space, type, count or None, alignment, bool(extents), where)
        self.scopes[-1].names[name] = variable
        if tokens.accept("="):
            self.initializer(variable.initial, 0)
            variable.count = variable.count or len(variable.initial)
            if len(variable.initial) > variable.count:
                raise tokens.error(f"`{name}` has more initial values than elements")
        return variable

    def initializer(self, found: list[Operand], depth: int) -> None:
        tokens = self.tokens
        if depth < MAX_NESTING and tokens.accept("{"):
            self.separated(lambda: self.initializer(found, depth + 1))
            tokens.expect("}")
        elif tokens.peek()[:2] in ("0x", "0X") and tokens.peek(1) == "(":
            # A mask picks one byte of an address.
            mask, _ = tokens.natural(), tokens.next()
            found.append(Group((Immediate(mask), self.initial_value())))
            tokens.expect(")")
        else:
            found.append(self.initial_value())

    def initial_value(self) -> Operand:
        tokens = self.tokens
        if tokens.peek() != "generic" or tokens.peek(1) != "(":
            return self.simple_operand()
        tokens.at += 2
        value = Generic(self.lookup(tokens.name()))
        tokens.expect(")")
        return Address(value, tokens.integer()) if tokens.peek() in ("+", "-") else value

    # Statements

    def block(self, function: Function, body: list[Instruction | Label]) -> None:
        tokens = self.tokens
        if len(self.scopes) > MAX_NESTING:
            raise tokens.error("these scopes are nested too deeply")
        labels = self.labels.get(tokens.at, {})
        self.scopes.append(_Scope(dict(labels)))
        tokens.expect("{")
        while not tokens.accept("}"):
            word = tokens.peek()
            if word == "{":
                self.block(function, body)
            elif word in _SPACES:
                self.declaration()
                tokens.expect(";")
            elif tokens.peek(1) == ":" and isinstance(label := labels.get(word), Label):
                tokens.at += 2
                self.labelled(function, body, label)
            elif is_name(word) or word == "@":
                body.append(self.instruction())
            elif not self.annotation() and not tokens.accept(";"):
                raise tokens.unexpected("an instruction or `}`")
            if self.source and function.location.file == tokens.path:
                function.location = self.source
        self.scopes.pop()

    def labelled(self, function: Function, body: list[Instruction | Label], label: Label) -> None:
        tokens = self.tokens
        if tokens.accept(".branchtargets"):
            function.branch_targets[label] = self.operands(";")
        elif tokens.accept(".callprototype") or tokens.accept(".calltargets"):
            while tokens.next() != ";":
                pass
        else:
            body.append(label)

    def instruction(self) -> Instruction:
        tokens, where = self.tokens, self.source or self.tokens.location()
        guard = self.simple_operand() if tokens.accept("@") else None
        start, name = tokens.starts[tokens.at], tokens.name()
        while tokens.peek().startswith(".") and tokens.peek()[1:2].isalpha():
            name += tokens.next()
        opcode, *modifiers = name.split(".")
        operands = self.operands(";")
        text = tokens.text[start : tokens.starts[tokens.at - 1]]
        in_library = self.source is None and bool(self.own_files)
        return Instruction(opcode, tuple(modifiers), operands, where, guard, text, in_library)

    def operands(self, closing: str) -> tuple[Operand, ...]:
        tokens, found = self.tokens, []
        read = self.operand if closing == ";" else self.simple_operand
        if not tokens.accept(closing):
            found.append(read())
            while tokens.accept(","):
                found.append(read())
            tokens.expect(closing)
        return tuple(found)

    def operand(self) -> Operand:
        tokens, word = self.tokens, self.tokens.peek()
        operand: Operand
        if word == "[":
            tokens.next()
            parts = [self.simple_operand()]
            while tokens.accept(","):
                # Textures and tensors have coordinates too.
                is_vector = tokens.accept("{")
                parts.append(Group(self.operands("}")) if is_vector else self.simple_operand())
            tokens.expect("]")
            base = parts[0] if len(parts) == 1 else Group(tuple(parts), "[]")
            place = base if isinstance(base, Address) else Address(base, 0)
            return place._replace(in_brackets=True)
        if word == "{" or (word == "(" and (is_name(tokens.peek(1)) or tokens.peek(1) == ")")):
            brackets = "{}" if tokens.next() == "{" else "()"
            operand = Group(self.operands(brackets[1]), brackets)
        else:
            operand = self.simple_operand()
        return Group((operand, self.simple_operand()), "|") if tokens.accept("|") else operand

    def simple_operand(self) -> Operand:
        tokens, word = self.tokens, self.tokens.peek()
        if is_name(word):
            named = self.lookup(tokens.next())
            if tokens.peek() in ("+", "-"):
                return Address(named, tokens.integer())
            if isinstance(named, Variable) and tokens.accept("["):
                element = Address(named, tokens.integer() * named.element.size)
                tokens.expect("]")
                return element
            return named
        if word == "!" and is_name(tokens.peek(1)):
            tokens.next()
            return Negated(self.lookup(tokens.next()))
        if _FLOAT_BITS.fullmatch(word):
            return Immediate(int(tokens.next()[2:], 16), 4 * (len(word) - 2))
        return Immediate(tokens.number())

    def lookup(self, name: str) -> Operand:
        for scope in reversed(self.scopes):
            if (found := scope.find(name)) is not None:
                return found
        return Symbol(name)


def _unescaped(text: str) -> str:
    """nvcc writes the bytes of a path that are not ASCII in octal."""

    def byte(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1]

    return re.sub(rb"\\([0-3][0-7]{2}|.)", byte, text.encode(errors="replace")).decode(
        errors="replace"
    )

"""Writes a tile kernel as TTIR, in MLIR's generic form."""

from __future__ import annotations

import os
from collections.abc import Sequence

from lanewise.analysis.ranges import Ranges
from lanewise.backend.triton.loops import with_one_test
from lanewise.errors import NOWHERE, CompileError
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder
from lanewise.ir.expression import Expr, apply, select
from lanewise.ir.nodes import TRUE, Kernel, Op, Value, constant, is_undefined
from lanewise.ir.tile_formats import bit_pattern
from lanewise.ir.tiles import Fields, Spelling
from lanewise.ir.types import I32, Type

_NAMES = {opcode: name for name, opcode in (tiles.CORE | tiles.PARTIAL).items()}
_NAMES[ops.SELECT] = tiles.WHERE
_PREDICATES = {x[0]: n for n, x in enumerate(tiles.COMPARISONS) if not any(x[1:])}
_POSITIONS = {opcode: name for name, opcode in tiles.POSITIONS.items()}


def to_ttir(
    kernel: Kernel, parameters: Sequence[Type], function: Spelling, module: Spelling
) -> str:
    """The last three are as the import found them."""
    writer = _Writer(kernel, [Value(type) for type in parameters])
    writer.write(function, [], [], [writer.region(writer.parameters, kernel.body.ops, "tt.return")])
    writer.write(module, [], [], ["{\n" + writer.lines.pop() + "\n}"])
    return writer.lines.pop() + "\n"


def _type(type: Type) -> str:
    return f"tensor<{type}>" if type.shape else type.name


def _quoted(text: str) -> str:
    plain = (
        chr(x) if 32 <= x < 127 and x not in b'"\\' else f"\\{x:02X}" for x in os.fsencode(text)
    )
    return f'"{"".join(plain)}"'


def _fields(fields: Fields) -> str:
    entries = (f"{k} = {_quoted(text) if k in tiles.STRINGS else text}" for k, text in fields)
    return "{" + ", ".join(entries) + "}"


class _Writer:
    def __init__(self, kernel: Kernel, parameters: list[Value]) -> None:
        self.parameters, self.ranges = parameters, Ranges(kernel)
        self.names: dict[Value, str] = {}
        self.defined = 0
        self.lines: list[str] = []
        self.location = kernel.body.ops[0].location

    def define(self, value: Value) -> str:
        self.defined += 1
        self.names[value] = f"%{self.defined}"
        return self.names[value]

    def use(self, value: Value) -> str:
        if is_undefined(value):
            self.write(Spelling("ub.poison"), [], [value])
        elif value.number is not None:
            number = hex(bit_pattern(value)) if value.type.kind == "float" else value.number
            self.write(
                Spelling("arith.constant", (("value", f"{number} : {value.type}"),)), [], [value]
            )
        return self.names[value]

    def write(
        self,
        spelling: Spelling,
        operands: Sequence[Value],
        results: Sequence[Value],
        regions: Sequence[str] = (),
    ) -> None:
        reads = ", ".join([self.use(x) for x in operands])
        types = (", ".join(_type(x.type) for x in values) for values in (operands, results))
        words = (
            results and f"{', '.join(map(self.define, results))} =",
            f'"{spelling.name}"({reads})',
            spelling.properties and f"<{_fields(spelling.properties)}>",
            regions and f"({', '.join(regions)})",
            spelling.hints and _fields(spelling.hints),
            ": ({}) -> ({})".format(*types),
            f"loc({_quoted(self.location.file)}:{self.location.line}:0)",
        )
        self.lines.append(" ".join(str(word) for word in words if word))

    def region(self, arguments: Sequence[Value], within: Sequence[Op], terminator: str) -> str:
        outer, self.lines, location = self.lines, [], self.location
        declared = ", ".join(f"{self.define(x)}: {_type(x.type)}" for x in arguments)
        self.emit(within[:-1])
        self.location = location
        self.write(Spelling(terminator), within[-1].operands, [])
        lines, self.lines = self.lines, outer
        return "\n".join(["{", f"^entry({declared}):", *lines, "}"])

    def emit(self, within: Sequence[Op]) -> None:
        for op in within:
            self.location = self.location if op.location is NOWHERE else op.location
            self.op(op)

    def op(self, op: Op) -> None:
        match op.opcode:
            case ops.PARAM:
                self.names[op.result] = self.names[self.parameters[op.attribute.position]]
            case ops.COPY | tiles.HINTED:
                self.names[op.result] = self.use(op.operands[0])
            case ops.IF:
                arms = [self.region([], arm.ops, "scf.yield") for arm in op.regions]
                self.write(Spelling("scf.if"), op.operands, op.results, arms)
            case ops.LOOP if op.regions[0].breaks:
                self.tested_loop(op)
            case ops.LOOP:
                self.counted_loop(op)
            case ops.NOT:
                self.write(Spelling("arith.xori"), [*op.operands, TRUE], op.results)
            case ops.FLOORDIV | ops.FLOORMOD:
                self.floor_division(op)
            case _ if isinstance(op.attribute, Spelling):
                self.tile_op(op, op.attribute)
            case _:
                self.write(self.core_spelling(op), op.operands, op.results)

    def core_spelling(self, op: Op) -> Spelling:
        if op.opcode in _POSITIONS:
            return Spelling(_POSITIONS[op.opcode], (("axis", f"{op.attribute} : i32"),))
        if op.opcode in _PREDICATES:
            return Spelling("arith.cmpi", (("predicate", f"{_PREDICATES[op.opcode]} : i64"),))
        if op.opcode in _NAMES:
            return Spelling(_NAMES[op.opcode])
        raise CompileError(f"Triton has no op for `{op.opcode}`", location=op.location)

    def tile_op(self, op: Op, spelling: Spelling) -> None:
        """One with several results is written for each, and Triton merges the copies."""
        results, regions = [Value(type) for type in spelling.results], []
        results[spelling.result : spelling.result + 1] = op.results
        if spelling.combiner:
            inner = spelling.combiner.region
            regions.append(self.region(inner.arguments, inner.ops, f"{spelling.name}.return"))
        if spelling.name == "tt.load":
            sizes = ", ".join(str(int(n < len(op.operands))) for n in range(3))
            segments = "operandSegmentSizes", f"array<i32: {sizes}>"
            spelling = spelling._replace(properties=(*spelling.properties, segments))
        self.write(spelling, op.operands, results, regions)

    def floor_division(self, op: Op) -> None:
        builder, wants_quotient = Builder(location=op.location), op.opcode is ops.FLOORDIV
        a, b = (Expr(builder, x) for x in op.operands)
        result = apply(ops.SDIV if wants_quotient else ops.SREM, a, b)
        if any(self.ranges[x].low < 0 for x in op.operands):
            rounded_up = ((a ^ b) < 0) & ~apply(ops.SREM, a, b).equals(0)
            result = select(rounded_up, result - 1 if wants_quotient else result + b, result)
        self.emit(builder.region.ops)
        self.names[op.result] = self.use(result.value)

    def counted_loop(self, op: Op) -> None:
        body, builder = op.regions[0], Builder(location=op.location)
        hinted = op.operands[0].op if op.operands[0].made_by(tiles.HINTED) else None
        count = hinted.operands[0] if hinted else op.operands[0]
        low, high = self.ranges[count]
        if high <= I32.highest:
            clamped = apply(ops.MAX, Expr(builder, count), 0).value if low < I32.lowest else count
            count = builder.resize(clamped, I32)
        self.emit(builder.region.ops)
        index, head = Value(count.type), Builder(location=op.location)
        widened = Op(ops.COPY, [head.resize(index, body.arguments[0].type)])
        widened.results = body.arguments[:1]
        within = [*head.region.ops, widened, *body.ops]
        region = self.region([index, *body.arguments[1:]], within, "scf.yield")
        bounds = constant(count.type, 0), count, constant(count.type, 1)
        spelling = hinted.attribute if hinted else Spelling("scf.for")
        self.write(spelling, [*bounds, *op.operands[1:]], op.results, [region])

    def tested_loop(self, op: Op) -> None:
        """The second region sees only what the first passes on, which the loop also gives."""
        loop, builder = with_one_test(op), Builder(location=op.location)
        body, (leaving,) = loop.regions[0], loop.regions[0].breaks
        position = body.ops.index(leaving)
        before, after = body.ops[:position], body.ops[position + 1 :]
        earlier = [*body.arguments[1:], *(x for inner in before for x in inner.results)]
        needed = {x for top in after for inner in top.walk() for x in inner.operands}
        given = leaving.operands[1:]
        passed = given + [x for x in earlier if x in needed and x not in given]
        builder.effect(ops.YIELD, builder.value(ops.NOT, leaving.operands[0]), *passed)
        test = self.region(body.arguments[1:], before + builder.region.ops, "scf.condition")
        taken = [x if x in earlier else Value(x.type) for x in passed]
        regions = test, self.region(taken, after, "scf.yield")
        results = op.results + [Value(x.type) for x in passed[len(op.results) :]]
        self.write(Spelling("scf.while"), loop.operands[1:], results, regions)

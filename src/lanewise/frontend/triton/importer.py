"""Imports the ops of a TTIR module. Calls are inlined."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.errors import NOWHERE, CompileError, Location
from lanewise.frontend.triton import syntax
from lanewise.frontend.triton.jumps import nest
from lanewise.frontend.triton.literals import read_number, read_type
from lanewise.frontend.triton.syntax import Block, Operation
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder, loop_region
from lanewise.ir.expression import Expr, select
from lanewise.ir.nodes import Kernel, Region, Value, constant, undefined
from lanewise.ir.ops import Opcode, Parameter, Trait
from lanewise.ir.tiles import Combiner, Spelling
from lanewise.ir.types import BOOL, I64, Type

_TILE_OPS: dict[str, Opcode] = {
    f"tt.{name}": opcode
    for opcode, names in {
        tiles.RANGE: "make_range",
        tiles.SPLAT: "splat",
        tiles.BROADCAST: "broadcast",
        tiles.RESHAPE: "reshape expand_dims unsplat",
        tiles.TRANSPOSE: "trans",
        tiles.JOIN: "join",
        tiles.SPLIT: "split",
        tiles.CONCATENATE: "cat",
        tiles.EACH: "addptr bitcast int_to_ptr ptr_to_int fp_to_fp clampf mulhiui precise_sqrt"
        " precise_divf approx_divf extern_elementwise map_elementwise",
        tiles.GATHER: "gather",
        tiles.DOT: "dot",
        tiles.FOLD: "reduce",
        tiles.SCAN: "scan",
        tiles.HISTOGRAM: "histogram",
        tiles.DESCRIBE: "make_tensor_descriptor",
        tiles.LOAD: "load",
        tiles.VOLATILE_LOAD: "atomic_load",
        tiles.STORE: "store",
        tiles.ORDERED_STORE: "atomic_store",
        tiles.ATOMIC: "atomic_rmw atomic_cas",
        tiles.READ_BLOCK: "descriptor_load descriptor_gather",
        tiles.WRITE_BLOCK: "descriptor_store descriptor_scatter descriptor_reduce",
        tiles.BARRIER: "grid_dependency_wait grid_dependency_launch_dependents",
        tiles.PRINT: "print",
        tiles.ASSERT: "assert",
    }.items()
    for name in names.split()
} | {"gpu.barrier": tiles.BARRIER, "ttg.barrier": tiles.BARRIER, "llvm.intr.assume": tiles.ASSUME}
_NUMBER = re.compile(r"(?:dense<)?([^\s>]+)")
# These describe a loop's results by position, which the passes do not keep.
_RESULT_HINTS = ("tt.divisibility", "tt.contiguity", "tt.constancy")


class Imported(NamedTuple):
    kernel: Kernel
    """Its `param` ops are numbered as the function's arguments are."""
    parameters: list[Type]
    function: Spelling
    module: Spelling


def translate(text: str, library: str, names: Sequence[str] = ()) -> Imported:
    """Takes the generic form. Lines in the folder `library` count as those of their callers."""
    module = syntax.parse(text)
    main, importer = _entry(module), _Importer(module, library)
    builder, types = importer.builder, importer.argument_types(main)
    builder.location = main.positions[0]
    arguments = [
        builder.value(ops.PARAM, type=types[position], attribute=Parameter(position, name))
        for position, name in enumerate(names or main.regions[0][0].arguments)
    ]
    importer.inline(main.regions[0], arguments)
    builder.effect(ops.YIELD)
    kernel = Kernel(syntax.unquoted(main.properties["sym_name"]), builder.region, (32, 1, 1))
    return Imported(kernel, types, _spelling(main), _spelling(module))


def parameter_types(text: str) -> list[Type]:
    """These can be known of a kernel that cannot be imported."""
    module = syntax.parse(text)
    return _Importer(module, "").argument_types(_entry(module))


def _entry(module: Operation) -> Operation:
    functions = module.regions[0][0].operations
    return next(x for x in functions if x.properties.get("sym_visibility") != '"private"')


def _spelling(operation: Operation) -> Spelling:
    properties = operation.properties.copy()
    if operation.name == "tt.load":
        del properties["operandSegmentSizes"]
    for key in properties.keys() & tiles.STRINGS:
        properties[key] = syntax.unquoted(properties[key])
    return Spelling(operation.name, (*properties.items(),), (*operation.hints.items(),))


class _Importer:
    def __init__(self, module: Operation, library: str) -> None:
        functions = module.regions[0][0].operations
        self.functions = {x.properties["sym_name"].strip('"'): x for x in functions}
        self.library = library
        self.builder = Builder()
        self.values: dict[str, Value] = {}
        self.callers: list[Operation] = []

    def location(self, operation: Operation) -> Location:
        own = (x for x in operation.positions if not x.file.startswith(self.library))
        return next((x for x in own if x is not NOWHERE), self.builder.location)

    def refusal(self, operation: Operation, detail: str = "") -> CompileError:
        problem = f"Triton's op `{operation.name}` is not supported{detail}"
        return CompileError(problem, "Write this with other ops.", self.location(operation))

    def type(self, text: str, operation: Operation) -> Type:
        if type := read_type(text):
            return type
        raise self.refusal(operation, f" on the type {text}")

    def argument_types(self, operation: Operation) -> list[Type]:
        return [self.type(x, operation) for x in operation.regions[0][0].arguments.values()]

    def inline(self, blocks: list[Block], arguments: list[Value]) -> list[Value]:
        return nest(self.builder, blocks, arguments, self.block) if blocks else []

    def block(self, block: Block, arguments: list[Value]) -> list[Value]:
        self.values.update(zip(block.arguments, arguments, strict=True))
        for operation in block.operations[:-1]:
            self.builder.location = self.location(operation)
            results = self.operation(operation, [self.values[x] for x in operation.operands])
            self.values.update(zip(operation.results, results, strict=True))
        return [self.values[name] for name in block.operations[-1].operands]

    def region(self, blocks: list[Block], region: Region, arguments: list[Value]) -> Region:
        location = self.builder.location
        with self.builder.inside(region):
            self.builder.effect(ops.YIELD, *self.inline(blocks, arguments))
        self.builder.location = location
        return region

    def operation(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        builder, name, spelling = self.builder, operation.name, _spelling(operation)
        types = [self.type(spelled, operation) for spelled in operation.result_types]
        match name:
            case "arith.constant":
                return [self.constant(operation, types[0])]
            case "ub.poison":
                return [undefined(types[0])]
            case "scf.if":
                arms = [self.region(blocks, Region(), []) for blocks in operation.regions]
                return builder.branch(operands[0], *arms)
            case "scf.for" if "unsignedCmp" not in operation.properties:
                return self.counted_loop(operation, *operands)
            case "scf.while":
                return self.tested_loop(operation, operands, types)
            case "tt.call":
                return self.call(operation, operands)
            case _ if name in tiles.POSITIONS:
                return [builder.value(tiles.POSITIONS[name], attribute=spelling.integer("axis"))]
        if not spelling.hints and (core := self.core_op(spelling, operands, types)):
            return [core]
        opcode = tiles.EACH if name.startswith(("arith.", "math.")) else _TILE_OPS.get(name)
        if opcode is None or spelling.text("pure") == "false":
            raise self.refusal(operation)
        if spelling.text("isVolatile") == "true":
            opcode = tiles.VOLATILE_LOAD
        if operation.regions:
            spelling = spelling._replace(combiner=self.combiner(operation))
        if len(types) < 2:
            return builder.append(opcode, operands, types, spelling).results
        spelling = spelling._replace(results=tuple(types))
        return [
            builder.value(opcode, *operands, type=type, attribute=spelling._replace(result=n))
            for n, type in enumerate(types)
        ]

    def constant(self, operation: Operation, type: Type) -> Value:
        number = _NUMBER.match(operation.properties["value"])
        if number is None or number[1][0] in '["':
            raise self.refusal(operation, " with different elements")
        return tiles.splat(self.builder, read_number(number[1], tiles.element(type)), type.shape)

    def core_op(self, spelling: Spelling, operands: list[Value], types: list[Type]) -> Value | None:
        if not operands or operands[0].type.shape:
            return None
        if spelling.name == tiles.WHERE:
            return self.builder.value(ops.SELECT, *operands)
        if spelling.name == "arith.cmpi":
            predicate = spelling.integer("predicate")
            if operands[0].type is not BOOL or tiles.COMPARISONS[predicate][0] is ops.EQ:
                return tiles.compare(self.builder, predicate, *operands)
        opcode = tiles.CORE.get(spelling.name)
        if opcode and (opcode in tiles.ON_TRUTHS or BOOL not in (operands[0].type, types[0])):
            return self.builder.value(opcode, *operands, type=types[0])
        return None

    def combiner(self, operation: Operation) -> Combiner:
        region = Region(self.argument_types(operation))
        self.region(operation.regions[0], region, region.arguments)
        own = {x for op in region.walk() for x in (*op.results, *op.defined())}
        own.update(region.arguments)
        for op in region.walk():
            is_closed = all(x in own or x.number is not None for x in op.operands)
            is_scalar = not any(x.type.shape for x in op.results)
            if op.opcode.traits & (Trait.READS | Trait.WRITES) or not (is_closed and is_scalar):
                raise self.refusal(operation, " with a function that uses memory or tiles")
        return Combiner(region)

    def call(self, operation: Operation, operands: list[Value]) -> list[Value]:
        function = self.functions[operation.properties["callee"][1:].strip('"')]
        if function in self.callers:
            raise self.refusal(operation, " in a function that calls itself")
        outer, self.values = self.values, {}
        self.callers.append(function)
        results = self.inline(function.regions[0], operands)
        self.callers.pop()
        self.values = outer
        return results

    def counted_loop(
        self, operation: Operation, first: Value, end: Value, step: Value, *initial: Value
    ) -> list[Value]:
        builder, body = self.builder, loop_region(initial)
        low, high, stride = (Expr(builder, builder.resize(x, I64)) for x in (first, end, step))
        count = high - low
        if step.number != 1:
            rounded_up = Expr(builder, builder.value(ops.FLOORDIV, (count - 1).value, stride.value))
            count = select(stride > 0, rounded_up + 1, 0)
        hints = tuple(x for x in operation.hints.items() if x[0] not in _RESULT_HINTS)
        passes = count.value
        if hints:
            passes = builder.value(tiles.HINTED, passes, attribute=Spelling("scf.for", (), hints))
        with builder.inside(body):
            number = Expr(builder, builder.resize(body.arguments[0], step.type))
            index = number * Expr(builder, step) + Expr(builder, first)
        self.region(operation.regions[0], body, [index.value, *body.arguments[1:]])
        return builder.loop(passes, initial, body)

    def tested_loop(
        self, operation: Operation, initial: list[Value], types: list[Type]
    ) -> list[Value]:
        """A loop gives what it carries, so results of other types need slots of their own."""
        builder, location = self.builder, self.builder.location
        spare = [] if types == [x.type for x in initial] else [undefined(x) for x in types]
        with builder.inside(loop_region(initial + spare)) as body:
            carried = body.arguments[1 : 1 + len(initial)]
            goes_on, *passed = self.inline(operation.regions[0], carried)
            leaving = [*carried, *passed] if spare else passed
            if not types:
                leaving = carried
            builder.effect(ops.BREAK_IF, builder.value(ops.NOT, goes_on), *leaving)
            builder.effect(ops.YIELD, *self.inline(operation.regions[1], passed), *spare)
        builder.location = location
        results = builder.loop(constant(I64, ops.FOREVER), initial + spare, body)
        return results[len(results) - len(types) :]

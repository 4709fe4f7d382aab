"""Writes a kernel as one LLVM function: what a single thread does."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.analysis.ranges import Ranges
from lanewise.backend.gpu.code import EntryParameter
from lanewise.backend.gpu.lowering import Waiting, lower
from lanewise.backend.gpu.memory import Memory
from lanewise.backend.gpu.parameters import entry_parameters
from lanewise.backend.gpu.sharing import Sharing
from lanewise.backend.gpu.values import Values
from lanewise.backend.gpu.vendor import Vendor
from lanewise.backend.llvm.writer import Function, Module, Operand, i64, literal, symbol
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import BOOL, I32
from lanewise.passes.editing import size

_MEMORY = (ops.ALLOC, ops.OFFSET, ops.LOAD, ops.STORE, ops.ATOMIC)
_CONVERSIONS = {"d": "%lld", "u": "%llu", "f": "%f", "b": "%s"}
_MAX_PRINTF_ARGUMENTS = 32
_MAX_UNROLLED_OPS = 1024
_FIRST_FREE_METADATA = 10
_UNUSABLE_NAME = re.compile(r"_?|\d.*|lanewise_.*|__nv_.*|vprintf|WARP_SZ|function_name|inlined_at")


class Written(NamedTuple):
    text: str
    entry: str
    parameters: tuple[EntryParameter, ...]
    sites: tuple[Op, ...]


def write_kernel(vendor: Vendor) -> Written:
    """Takes a vendor's tidy kernel, and lowers it in place."""
    waiting = lower(vendor)
    sharing = Sharing(vendor.kernel, waiting.polls)
    parameters = entry_parameters(vendor, sharing)
    entry = symbol(vendor.kernel.name)
    entry = f"kernel_{entry}" if _UNUSABLE_NAME.fullmatch(entry) else entry
    attributes = " ".join(f'"{name}"="{value}"' for name, value in vendor.attributes().items())
    result, declared = f"{vendor.calling_convention} void", list(parameters.values())
    f = Function(Module(), entry, result, declared, f"convergent {attributes}")
    thread = _Thread(f, vendor, sharing, waiting, list(parameters))
    thread.run()
    return Written(str(f.module), entry, tuple(parameters), tuple(thread.sites))


class _Edge(NamedTuple):
    """The values that one way into a block brings."""

    label: str
    operands: list[Operand]


class _Thread:
    def __init__(
        self,
        f: Function,
        vendor: Vendor,
        sharing: Sharing,
        waiting: Waiting,
        parameters: list[EntryParameter],
    ) -> None:
        self.f, self.vendor, self.kernel, self.waiting = f, vendor, vendor.kernel, waiting
        self.values = Values(f, vendor, Ranges(self.kernel))
        self.memory = Memory(self.values, vendor, sharing)
        self.given = {
            position: Operand("i8" if type is BOOL else self.values.element(type), passed.name)
            for (position, type, _), passed in zip(parameters, f.parameters, strict=True)
        }
        stopping = (op for op in self.kernel.body.walk() if op.opcode in (ops.CHECK, ops.TRAP))
        self.sites = {op: number for number, op in enumerate(stopping)}
        self.faults: list[_Edge] = []
        self.fault_label = f.label()
        self.metadata_numbers = itertools.count(_FIRST_FREE_METADATA)

    def run(self) -> None:
        f = self.f
        for op in self.kernel.body.ops[:-1]:
            self.op(op)
        f.finish()
        if self.faults:
            f.do(f"{self.fault_label}:")
            self.vendor.fault(f, self.merged(self.faults), self.waiting.polls)

    # Control flow

    def edge(self, operands: list[Operand]) -> _Edge:
        """Starts a block whose name is known, to branch from."""
        label = self.f.label()
        self.f.begin(label)
        return _Edge(label, operands)

    def passing(self, values: Sequence[Value], targets: Sequence[Value]) -> list[Operand]:
        pairs = zip(values, targets, strict=True)
        return [self.values.get(value, self.values.held_as(target)) for value, target in pairs]

    def merged(self, edges: list[_Edge]) -> list[Operand]:
        slots = zip(*(edge.operands for edge in edges), strict=True)
        return [self.f.value(slot[0].element, _phi(slot, edges)) for slot in slots]

    def bind(self, values: Sequence[Value], operands: Sequence[Operand]) -> None:
        for value, operand in zip(values, operands, strict=True):
            self.values.bind(value, operand)

    def branch(self, op: Op) -> None:
        f, edges = self.f, []
        labels, after = (f.label(), f.label()), f.label()
        f.do(f"br {self.values.get(op.operands[0])}, label %{labels[0]}, label %{labels[1]}")
        for label, arm in zip(labels, op.regions, strict=True):
            f.do(f"{label}:")
            for inner in arm.ops[:-1]:
                self.op(inner)
            edges.append(self.edge(self.passing(arm.yielded, op.results)))
            f.do(f"br label %{after}")
        f.do(f"{after}:")
        self.bind(op.results, self.merged(edges))

    def loop(self, op: Op) -> None:
        f, values, body, count = self.f, self.values, op.regions[0], op.operands[0]
        limit = values.get(count, values.held_as(count))
        carried, top, after = body.arguments[1:], f.label(), f.label()
        exits: list[_Edge] = []

        def leave_if(condition: Operand, results: Sequence[Value]) -> None:
            exits.append(self.edge(self.passing(results, op.results)))
            f.jump_if(condition, after)

        leave_if(f.compare("sle", limit, 0), op.operands[1:])
        entry = self.edge([limit.like(0), *self.passing(op.operands[1:], carried)])
        f.begin(top)
        phis = f.gap()
        current = [Operand(first.element, f"%{f.label()}") for first in entry.operands]
        self.bind(body.arguments, current)
        for inner in body.ops[:-1]:
            if inner.opcode is ops.BREAK_IF:
                leave_if(values.get(inner.operands[0]), inner.operands[1:])
            else:
                self.op(inner)
        following = f.binary("add nuw nsw", current[0], 1)
        # The test is at the end, since a carried value's range holds only in passes that run.
        if count.number != ops.FOREVER:
            leave_if(f.compare("sge", following, limit), body.yielded)
        edges = [entry, self.edge([following, *self.passing(body.yielded, carried)])]
        f.do(f"br label %{top}{self.unrolling(op)}\n{after}:")
        slots = zip(current, *(edge.operands for edge in edges), strict=True)
        phis += [f"{own.name} = {_phi(slot, edges)}" for own, *slot in slots]
        self.bind(op.results, self.merged(exits))

    def unrolling(self, loop: Op) -> str:
        count = loop.operands[0].number
        if count is not None and count * size(loop) <= _MAX_UNROLLED_OPS:
            hint = "full"
        elif loop.regions[0].breaks:
            # LLVM would count the passes beforehand, with a division that takes longer than most.
            hint = "runtime.disable"
        else:
            return ""
        node = f"!{next(self.metadata_numbers)}"
        text = f'{node} = distinct !{{{node}, !{{!"llvm.loop.unroll.{hint}"}}}}'
        self.f.module.declarations[node] = text
        return f", !llvm.loop {node}"

    def fault_if(self, op: Op, condition: Operand, index: Operand, extent: Operand) -> None:
        self.faults.append(self.edge([i64(self.sites[op]), index, extent]))
        self.f.jump_if(condition, self.fault_label, rarely=True)

    # Other ops

    def op(self, op: Op) -> None:
        if op.opcode is ops.IF:
            self.branch(op)
        elif op.opcode is ops.LOOP:
            self.loop(op)
        elif (result := self.plain(op)) and op.results:
            self.values.bind(op.result, result)

    def plain(self, op: Op) -> Operand | None:
        f, values, opcode = self.f, self.values, op.opcode
        types = [value.type for value in (*op.operands, *op.results)]
        if any(type.shape for type in types):
            raise self.unsupported(op)
        if opcode in _MEMORY or (opcode is ops.BITCAST and any(x.kind == "pointer" for x in types)):
            return self.memory.emit(op)
        if opcode.traits & Trait.WAITS_FOR_BLOCK:
            vote = values.get(op.operands[0]) if op.operands else None
            return self.vendor.barrier(f, vote, self.waiting.aligned_barriers and not self.sites)
        if self.vendor.has(op):
            return self.native(op)
        match opcode:
            case ops.PARAM:
                given = self.given[op.attribute.position]
                return f.compare("ne", given, 0) if op.result.type is BOOL else given
            case ops.BLOCK_DIM:
                return literal("i32", self.kernel.block[op.attribute])
            case ops.LANE_ID | ops.WARP_ID:
                name = "urem" if opcode is ops.LANE_ID else "udiv"
                return f.binary(name, self.thread_number(), self.kernel.warp_size)
            case ops.CHECK:
                index, extent = map(values.get, op.operands)
                self.fault_if(op, f.compare("uge", index, extent), index, extent)
            case ops.TRAP:
                self.fault_if(op, literal("i1", 1), i64(0), i64(0))
            case ops.PRINT:
                self.print(op)
            case _ if opcode.evaluate is not None:
                return values.compute(op)
            case _:
                raise self.unsupported(op)
        return None

    def unsupported(self, op: Op) -> CompileError:
        problem = f"`{op.opcode}` cannot be compiled for {self.vendor.target}"
        return CompileError(problem, "Run this kernel on the CPU.", op.location)

    def native(self, op: Op) -> Operand | None:
        f, operands = self.f, [self.values.get(operand) for operand in op.operands]
        if op.opcode.traits & Trait.WAITS_FOR_LANES:
            operands[0] = f.resize(operands[0], f"i{self.kernel.warp_size}")
        result = self.vendor.emit(f, op, operands)
        if result is None or op.result.type.kind != "int":
            return result
        low, high = self.values.ranges[op.result]
        if not op.operands and low >= 0 and high < op.result.type.highest:
            f.call("void", "llvm.assume", f.compare("ule", result, high))
        return f.resize(result, self.values.element(op.result.type))

    def thread_number(self) -> Operand:
        f, number = self.f, literal("i32", 0)
        for axis, extent in reversed(list(enumerate(self.kernel.block))):
            if extent > 1:
                index = self.native(Op(ops.THREAD_IDX, [], [I32], axis))
                assert index is not None
                number = f.binary("add nuw nsw", f.binary("mul nuw nsw", number, extent), index)
        return number

    def print(self, op: Op) -> None:
        texts = [text.replace("%", "%%").replace("\0", "") for text in op.attribute[::2]]
        format, arguments = texts[0], list[Operand]()
        for style, value, text in zip(op.attribute[1::2], op.operands, texts[1:], strict=True):
            if len(arguments) == _MAX_PRINTF_ARGUMENTS:
                self.vendor.printf(self.f, format.encode(errors="replace"), arguments)
                format, arguments = "", []
            operand = self.values.get(value)
            arguments.append(self.f.compare("ne", operand, 0) if style == "b" else operand)
            format += _CONVERSIONS[style] + text
        self.vendor.printf(self.f, format.encode(errors="replace"), arguments)


def _phi(operands: Sequence[Operand], edges: Sequence[_Edge]) -> str:
    pairs = zip(operands, edges, strict=True)
    return f"phi {operands[0].type} " + ", ".join(f"[{x.name}, %{y.label}]" for x, y in pairs)

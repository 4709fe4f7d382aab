"""Rewrites functions that call each other in a cycle as one function with a stack of its own.

A call saves what the caller still needs and jumps. A return jumps to the place that is noted on
top of the stack. `graph` then makes loops of those jumps, as of any others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lanewise.errors import CompileError
from lanewise.frontend.ptx.graph import EXITED, Graph
from lanewise.frontend.ptx.liveness import Liveness
from lanewise.frontend.ptx.parameters import Cells, cut_into_cells
from lanewise.frontend.ptx.syntax import (
    B32,
    B64,
    PRED,
    Address,
    Function,
    Immediate,
    Instruction,
    Label,
    Negated,
    Operand,
    Register,
    Symbol,
    Variable,
)

STACK_BYTES = 8192
"""For each thread."""
OVERFLOW = "__lanewise_stack_overflow"
_FRAME_ALIGNMENT = 16


def flattened(entry: Function, cycle: Sequence[Function]) -> Function:
    flattener = _Flattener(entry, cycle)
    flattener.run()
    return replace(entry, body=flattener.body, branch_targets=flattener.branch_targets)


def _aligned(size: int, alignment: int = _FRAME_ALIGNMENT) -> int:
    return -(-size // alignment) * alignment


class _Flattener:
    def __init__(self, entry: Function, cycle: Sequence[Function]) -> None:
        self.entry, self.where = entry, entry.location
        self.functions = {function.name: function for function in cycle}
        self.starts = {function: Label(function.name) for function in cycle}
        self.body: list[Instruction | Label] = []
        self.branch_targets = {x: f.branch_targets[x] for f in cycle for x in f.branch_targets}
        self.stack = Variable("call stack", "local", B64, STACK_BYTES // 8, 16, True, self.where)
        self.depth = Register("depth", B64)
        """In bytes."""
        self.returning = Label("return")
        self.sites: list[Label] = []

    def emit(self, name: str, *operands: Operand | int, guard: Operand | None = None) -> None:
        opcode, *modifiers = name.split(".")
        given = tuple(Immediate(x) if isinstance(x, int) else x for x in operands)
        self.body.append(Instruction(opcode, tuple(modifiers), given, self.where, guard, name))

    def run(self) -> None:
        self.emit("mov.b64", self.depth, 0)
        self.emit("bra", self.starts[self.entry])
        for function in self.functions.values():
            self.function(function)
        is_done, site, table = Register("done", PRED), Register("site", B32), Label("sites")
        self.body.append(self.returning)
        self.emit("setp.eq.b64", is_done, self.depth, 0)
        self.emit("ret", guard=is_done)
        self.emit("ld.local.b32", site, Address(self.top(), -4, True))
        self.emit("brx.idx", site, table)
        self.branch_targets[table] = tuple(self.sites)

    def top(self) -> Register:
        address = Register("top", B64)
        self.emit("mov.b64", address, self.stack)
        self.emit("add.s64", address, address, self.depth)
        return address

    def grow(self, size: int) -> Register:
        """Gives the address of the new bytes."""
        start, is_full = self.top(), Register("full", PRED)
        self.emit("add.s64", self.depth, self.depth, size)
        self.emit("setp.gt.s64", is_full, self.depth, STACK_BYTES)
        self.emit("call", Symbol(OVERFLOW), guard=is_full)
        return start

    def function(self, function: Function) -> None:
        named = function.variables
        own = {x: Register(x.name, B64) for x in named if x.space == "local"}
        body = [_with(own, x) if isinstance(x, Instruction) else x for x in function.body or ()]
        needed = self.needed_after_calls(replace(function, body=body), named)
        self.body.append(self.starts[function])
        self.where, size = function.location, sum(_aligned(x.size) for x in own)
        for variable, address in own.items():
            self.emit("mov.b64", address, self.grow(_aligned(variable.size)))
        leaving = Label("leave")
        for item in body:
            if isinstance(item, Instruction) and item.opcode == "ret":
                self.body.append(replace(item, opcode="bra", modifiers=(), operands=(leaving,)))
            elif isinstance(item, Instruction) and item.callee in self.functions:
                self.call(item, needed.get(item, []))
            else:
                self.body.append(item)
        self.body.append(leaving)
        self.emit("sub.s64", self.depth, self.depth, size)
        self.emit("bra", self.returning)

    def needed_after_calls(
        self, function: Function, variables: list[Variable]
    ) -> dict[Instruction, list[Operand]]:
        graph, cells = Graph(function, lambda call: call.callee in self.functions), Cells(function)
        if cells.in_memory:
            problem = "a recursive function cannot take the address of its parameter"
            raise CompileError(problem, "Copy it to a local variable.", function.location)
        registers = [x for x in function.results if isinstance(x, Register)]
        liveness = Liveness(graph, cells, registers + cells.within(function.results))
        holders = {cell: x for x in variables for cell in cells.within([x])}
        needed: dict[Instruction, list[Operand]] = {}
        for block in graph.order:
            for call in (x for x in block.instructions[-1:] if x.callee in self.functions):
                live = liveness.members(liveness.at(block.successors[1:]))
                needed[call] = list(
                    dict.fromkeys(holders.get(x, x) for x in live if x is not EXITED)
                )
        return needed

    def call(self, call: Instruction, needed: list[Operand]) -> None:
        callee, site, after = self.functions[call.callee or ""], Label("site"), Label("after")
        results, arguments = call.results_and_arguments()
        self.where = call.location
        if (len(results), len(arguments)) != (len(callee.results), len(callee.parameters)):
            raise CompileError(f"malformed PTX: `{call.text}` does not fit", "", self.where)
        if call.guard is not None:
            self.emit("bra", after, guard=Negated(call.guard))
        kept = {x: self.read(x) for x in needed if x not in results}
        offsets, end = {}, 0
        for word in (word for words in kept.values() for word in words):
            offsets[word] = _aligned(end, word.type.size)
            end = offsets[word] + word.type.size
        size = _aligned(end + 4)
        frame = self.grow(size)
        for word, offset in offsets.items():
            self.emit(f"st.local.b{word.type.bits}", Address(frame, offset, True), word)
        self.emit("st.local.b32", Address(frame, size - 4, True), len(self.sites))
        self.write(callee.parameters, [self.read(x) for x in arguments])
        self.emit("bra", self.starts[callee])

        self.sites.append(site)
        self.body.append(site)
        given = [self.read(x) for x in callee.results]
        self.emit("sub.s64", self.depth, self.depth, size)
        frame = self.top()
        for word, offset in offsets.items():
            self.emit(f"ld.local.b{word.type.bits}", word, Address(frame, offset, True))
        self.write([*kept, *results], [*kept.values(), *given])
        self.body.append(after)

    def read(self, holder: Operand) -> list[Register]:
        """Copies it to fresh registers."""
        if isinstance(holder, Variable):
            cells = list(cut_into_cells(0, holder.size))
            for at, word in cells:
                self.emit(f"ld.param.b{word.type.bits}", word, Address(holder, at, True))
            return [word for _, word in cells]
        type = holder.type if isinstance(holder, Register) else B64
        word = Register("copy", B32 if type is PRED else type)
        if type is PRED:
            self.emit("selp.b32", word, 1, 0, holder)
        else:
            self.emit(f"mov.b{type.bits}", word, holder)
        return [word]

    def write(self, holders: Sequence[Operand], contents: Sequence[list[Register]]) -> None:
        for holder, words in zip(holders, contents, strict=True):
            if isinstance(holder, Variable):
                for (at, cell), word in zip(cut_into_cells(0, holder.size), words, strict=False):
                    self.emit(f"st.param.b{cell.type.bits}", Address(holder, at, True), word)
            elif isinstance(holder, Register) and holder.type is PRED:
                self.emit("setp.ne.b32", holder, words[0], 0)
            elif isinstance(holder, Register):
                self.emit(f"mov.b{holder.type.bits}", holder, words[0])


def _with(addresses: dict[Variable, Register], instruction: Instruction) -> Instruction:
    """Each call has its own local variables, so their addresses are in registers."""

    def replaced(operand: Operand) -> Operand:
        if isinstance(operand, Address):
            return operand._replace(base=replaced(operand.base))
        return addresses.get(operand, operand) if isinstance(operand, Variable) else operand

    return replace(instruction, operands=tuple(map(replaced, instruction.operands)))

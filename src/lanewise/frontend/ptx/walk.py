"""Walks a function's nested form and emits it, which puts its registers in SSA form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend.ptx import names
from lanewise.frontend.ptx.data import function_address
from lanewise.frontend.ptx.graph import EXITED, Block
from lanewise.frontend.ptx.library import BUILTINS
from lanewise.frontend.ptx.machine import Changes, Machine
from lanewise.frontend.ptx.parameters import Piece
from lanewise.frontend.ptx.program import Program
from lanewise.frontend.ptx.step import Step, Unmodelled, execute
from lanewise.frontend.ptx.structure import Break, Goto, If, Loop, Node
from lanewise.frontend.ptx.syntax import Function, Instruction, Operand, Register, Variable
from lanewise.frontend.ptx.verbatim import execute_or_keep
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import FALSE, TRUE, Op, Region, Value, constant, is_undefined, undefined
from lanewise.ir.types import BOOL, I32, I64

MAX_INSTRUCTIONS = 1_000_000
"""Once calls are inlined."""
_MAX_FORGOTTEN_BYTES = 64

_Needed = Callable[[Register, int], bool]
"""Whether the lanes of an arm, given by its number, may yet read a register."""


class _Exit(NamedTuple):
    op: Op
    target: Block
    values: dict[Register, Value]


class Walk:
    """One inlined run of one function."""

    def __init__(
        self, machine: Machine, program: Program, function: Function, caller: Walk | None = None
    ) -> None:
        self.machine, self.builder, self.program = machine, machine.builder, program
        self.function = function
        self.nodes, self.cells, self.liveness = program.shape(function)
        self.stack: tuple[Function, ...] = (*caller.stack, function) if caller else (function,)
        self.call_site = self.builder.location if caller else None
        self.flags: set[Register] = set()
        self.exits: list[_Exit] = []
        self.outputs: list[Register] = []
        """What the breaks of the innermost loop may have to give."""

    def run(self, s: Step, arguments: Sequence[Sequence[Piece] | None]) -> list[list[Piece]]:
        """An argument of None is in memory already."""
        for parameter, pieces in zip(self.function.parameters, arguments, strict=True):
            if pieces is not None:
                self.cells.write(s, parameter, pieces)
        self.sequence(self.nodes)
        return [self.cells.read(s, result) for result in self.function.results]

    def sequence(self, nodes: list[Node]) -> None:
        for node in nodes:
            if isinstance(node, Block):
                for instruction in node.instructions:
                    self.instruction(instruction)
            elif isinstance(node, Goto):
                self.set_flag(node.target, TRUE)
            elif isinstance(node, If):
                self.branch(node)
            elif isinstance(node, Break):
                self.leave(node.target)
            else:
                self.loop(node)

    def flag(self, block: Block) -> Value:
        return self.machine.values.get(block.reached, FALSE)

    def set_flag(self, block: Block, value: Value) -> None:
        self.flags.add(block.reached)
        self.machine.assign(block.reached, value)

    def value(self, register: Register) -> Value:
        default = FALSE if register in self.flags else undefined(register.type.ir)
        return self.machine.values.get(register, default)

    def locate(self, instruction: Instruction) -> None:
        if not instruction.in_library:
            self.builder.location = instruction.location
        elif self.call_site:
            self.builder.location = self.call_site

    def guard(self, instruction: Instruction) -> Value:
        self.locate(instruction)
        assert instruction.guard is not None
        return Step(self.machine, instruction).read(instruction.guard, BOOL)

    def instruction(self, instruction: Instruction) -> None:
        self.locate(instruction)
        self.machine.instructions += 1
        if self.machine.instructions > MAX_INSTRUCTIONS:
            problem = f"with its calls inlined, the kernel has over {MAX_INSTRUCTIONS} instructions"
            raise CompileError(problem, "Split it into several kernels.", self.builder.location)
        run = self.call if instruction.opcode == "call" else self.execute
        if instruction.guard is None:
            run(instruction)
        else:
            self.either(self.guard(instruction), lambda: run(instruction), lambda: None)

    def execute(self, instruction: Instruction) -> None:
        if self.cells.touched_by(instruction):
            self.cells.access(Step(self.machine, instruction))
        elif self.machine.is_nvidia:
            execute_or_keep(self.machine, instruction)
        else:
            execute(Step(self.machine, instruction))

    # Branches

    def branch(self, node: If) -> None:
        test, arms = node.test, (node.then, node.otherwise)
        live = [self.liveness.at(arm.targets) for arm in arms]
        flags = {target.reached for arm in arms for target in arm.targets}
        self.either(
            self.flag(test) if isinstance(test, Block) else self.guard(test),
            lambda: self.sequence(node.then.nodes),
            lambda: self.sequence(node.otherwise.nodes),
            lambda register, arm: register in flags or self.liveness.holds(live[arm], register),
        )

    def either(
        self,
        condition: Value,
        then: Callable[[], None],
        otherwise: Callable[[], None],
        needed: _Needed = lambda register, arm: True,
    ) -> None:
        if condition.number is not None:
            (then if condition.number else otherwise)()
            return
        builder, where = self.builder, self.builder.location
        regions, changes = [Region(), Region()], list[Changes]()
        for region, arm in zip(regions, (then, otherwise), strict=True):
            with builder.inside(region), self.machine.scope() as changed:
                arm()
            changes.append(changed)
        builder.location = where
        merged: dict[Register, list[Value]] = {}
        for register in changes[0] | changes[1]:
            wanted = [needed(register, arm) for arm in (0, 1)]
            if not any(wanted):
                continue
            pair = [changed.get(register) or self.value(register) for changed in changes]
            if not any(
                register in changed and x for changed, x in zip(changes, wanted, strict=True)
            ):
                continue
            defined = [
                x for x, want in zip(pair, wanted, strict=True) if want and not is_undefined(x)
            ]
            if pair == [TRUE, FALSE]:
                self.machine.assign(register, condition)
            elif pair[0] is pair[1] or not defined:
                self.machine.assign(register, pair[0] if defined else undefined(pair[0].type))
            else:
                type = max(defined, key=lambda x: x.type.kind == "float").type
                merged[register] = [x if x in defined else undefined(type) for x in pair]
                for arm_number, region in enumerate(regions):
                    with builder.inside(region):
                        given = merged[register][arm_number]
                        merged[register][arm_number] = self.machine.convert(given, type)
        if merged or any(region.ops for region in regions):
            for arm_number, region in enumerate(regions):
                with builder.inside(region):
                    builder.effect(ops.YIELD, *(pair[arm_number] for pair in merged.values()))
            for register, result in zip(merged, builder.branch(condition, *regions), strict=True):
                self.machine.assign(register, result)

    # Loops

    def leave(self, target: Block) -> None:
        if self.flag(target) is not FALSE:
            values = {register: self.value(register) for register in self.outputs}
            op = self.builder.append(ops.BREAK_IF, [self.flag(target)], ())
            self.exits.append(_Exit(op, target, values))
            self.set_flag(target, FALSE)

    def loop(self, node: Loop) -> None:
        builder, machine, liveness = self.builder, self.machine, self.liveness
        written = liveness.written_in(node.blocks)
        again, after = written & liveness.at([node.header]), written & liveness.at(node.exits)
        carried, outer = list(liveness.members(again)), (self.exits, self.outputs)
        self.exits, self.outputs = [], carried + list(liveness.members(after & ~again))
        initial = [self.value(register) for register in carried]
        body, where = loop_region(initial), builder.location
        with builder.inside(body), machine.scope():
            for register, argument in zip(carried, body.arguments[1:], strict=True):
                machine.assign(register, argument)
            # Only lanes that are not here can have set these.
            for target in node.exits:
                self.set_flag(target, FALSE)
            self.sequence(node.nodes)
            last = {register: self.value(register) for register in self.outputs}

        columns = [[way.values[r] for way in self.exits] + [last[r]] for r in carried]
        slots = {register: slot for slot, register in enumerate(carried)}
        by_exits = {(*column[:-1], column[-1].type): slot for slot, column in enumerate(columns)}
        for register in self.outputs[len(carried) :]:
            column = [way.values[register] for way in self.exits]
            if column and column[0].number is not None and len(set(column)) == 1:
                machine.assign(register, column[0])
                continue
            slots[register] = by_exits.setdefault((*column, last[register].type), len(columns))
            if slots[register] == len(columns):
                columns.append([*column, last[register]])
                initial.append(undefined(last[register].type))
        # A lane with none of the other flags took the loop's own exit.
        first_flag = len(columns)
        for target in node.exits[1:]:
            columns.append(
                [TRUE if way.target is target else FALSE for way in self.exits] + [FALSE]
            )
            initial.append(FALSE)
        body.arguments += [Value(first.type) for first in initial[len(carried) :]]
        self.give(body, [way.op for way in self.exits], columns)

        builder.location = next((op.location for op in reversed(body.breaks)), where)
        results = builder.loop(constant(I64, ops.FOREVER), initial, body)
        for register, slot in slots.items():
            machine.assign(register, results[slot])
        others = results[first_flag:]
        any_other = reduce(lambda a, b: builder.value(ops.OR, a, b), others, FALSE)
        for target, flag in zip(
            node.exits, [builder.value(ops.NOT, any_other), *others], strict=False
        ):
            self.set_flag(target, flag)
        self.exits, self.outputs = outer

    def give(self, body: Region, breaks: list[Op], columns: list[list[Value]]) -> None:
        """Ends the body. A column has one slot's value at each break, and then at the end."""
        with self.builder.inside(body):
            ways = [*breaks, self.builder.append(ops.YIELD, (), ())]
            rows = {op: row for row, op in enumerate(ways)}
            before, body.ops = body.ops, []
            for op in before:
                if op in rows:
                    op.operands += [
                        self.machine.convert(column[rows[op]], argument.type)
                        for column, argument in zip(columns, body.arguments[1:], strict=True)
                    ]
                body.ops.append(op)

    # Calls

    def call(self, instruction: Instruction) -> None:
        s, (results, given) = Step(self.machine, instruction), instruction.results_and_arguments()
        function = s.operand(int(instruction.has_destination))
        arguments = [self.cells.read(s, operand) for operand in given]

        def receive(values: Sequence[Sequence[Piece]]) -> None:
            if len(values) != len(results):
                raise s.malformed(f"the function gives {len(values)} results")
            for holder, pieces in zip(results, values, strict=True):
                self.cells.write(s, holder, pieces)

        def through_pointer(candidates: list[Function]) -> None:
            if not candidates:
                problem = "this calls through a pointer to no function, or to one that is running"
                self.builder.effect(ops.TRAP, attribute=problem)
                return
            address = function_address(candidates[0].name)
            self.either(
                s.op(ops.EQ, s.read(function, I64), address),
                lambda: receive(self.inline(s, candidates[0], arguments)),
                lambda: through_pointer(candidates[1:]),
            )

        name, callees = instruction.callee, self.program.callees(instruction)
        if name is None:
            layout = _sizes(results), _sizes(given)
            fitting = (f for f in callees if (_sizes(f.results), _sizes(f.parameters)) == layout)
            through_pointer([f for f in fitting if f not in self.stack and f.body is not None])
        elif callees and callees[0].body is not None:
            receive(self.inline(s, callees[0], arguments))
        elif name in BUILTINS:
            receive([[(0, value)] for value in BUILTINS[name].call(s, arguments)])
        else:
            remedy = "Define it in this file, or in one that this file includes."
            problem = f"`{names.qualified(name)}` is called but not defined"
            raise Unmodelled(problem, remedy, self.builder.location)

    def inline(self, s: Step, callee: Function, arguments: list[list[Piece]]) -> list[list[Piece]]:
        where = self.builder.location
        if callee in self.stack:
            problem = f"`{names.plain(callee.name)}` calls itself through a pointer"
            raise Unmodelled(problem, "Call it by its name.", where)
        if len(arguments) != len(callee.parameters):
            raise s.malformed(f"`{callee.name}` takes {len(callee.parameters)} arguments")
        self.forget_locals(s, callee)
        with self.machine.scope() as changes:
            results = Walk(self.machine, self.program, callee, self).run(s, arguments)
        self.builder.location = where
        if EXITED in changes:
            self.machine.assign(EXITED, changes[EXITED])
        return results

    def forget_locals(self, s: Step, callee: Function) -> None:
        """Otherwise a loop would carry what one call leaves in a small array to the next call."""
        for variable in () if self.machine.checks else callee.variables:
            if "__local_depot" in variable.name and variable.size <= _MAX_FORGOTTEN_BYTES:
                word = I64 if variable.alignment >= I64.size else I32
                for offset in range(0, variable.size - word.size + 1, word.size):
                    address = s.op(ops.ADD, s.read(variable, I64), offset)
                    s.store("local", address, undefined(word))


def _sizes(holders: Sequence[Operand]) -> list[int]:
    return [
        x.size if isinstance(x, Variable) else x.type.size if isinstance(x, Register) else 0
        for x in holders
    ]

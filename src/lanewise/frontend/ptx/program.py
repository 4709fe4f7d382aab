"""What holds of a module whatever the launch: who calls whom, and each function's shape."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend.ptx.data import is_compilers_own
from lanewise.frontend.ptx.graph import EXITED, Graph
from lanewise.frontend.ptx.liveness import Liveness
from lanewise.frontend.ptx.parameters import Cells
from lanewise.frontend.ptx.recursion import flattened
from lanewise.frontend.ptx.structure import Node, structure
from lanewise.frontend.ptx.syntax import (
    Function,
    Group,
    Instruction,
    Module,
    Register,
    Symbol,
    Variable,
    leaves,
)

ACTIVEMASK = "__lanewise_activemask"
"""The function from which our HIP header makes each operation that has no mask."""


class Shape(NamedTuple):
    nodes: list[Node]
    cells: Cells
    liveness: Liveness


class Program:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.shape = cache(self._shape)
        self.variables = cache(self._variables)
        self.reached = cache(self._reached)
        self._called = cache(self._called_uncached)
        self._contains = cache(self._contains_uncached)

    @cached_property
    def _pointed_to(self) -> list[Function]:
        """The functions whose address is taken."""
        functions = self.module.functions
        operands = [x for variable in self.module.variables for x in variable.initial]
        for function in functions.values():
            operands += [x for i in function.instructions if i.opcode != "call" for x in i.operands]
        names = {x.name for operand in operands for x in leaves(operand) if isinstance(x, Symbol)}
        return [f for name, f in functions.items() if name in names and not f.is_kernel]

    def callees(self, instruction: Instruction) -> list[Function]:
        if instruction.opcode != "call":
            return []
        if instruction.callee is None:
            return self._pointed_to
        return list(filter(None, [self.module.functions.get(instruction.callee)]))

    def _reached(self, function: Function) -> list[Function]:
        """The function, and all that it may call."""
        return list({function: None} | self._called(function, True))

    def _called_uncached(self, function: Function, by_pointer: bool) -> dict[Function, None]:
        found: dict[Function, None] = {}
        pending = [function]
        for caller in pending:
            for call in (x for x in caller.calls if by_pointer or x.callee):
                pending += [callee for callee in self.callees(call) if callee not in found]
                found |= dict.fromkeys(self.callees(call))
        return found

    def _contains_uncached(self, function: Function, test: Callable[[Instruction], bool]) -> bool:
        return any(test(x) for reached in self.reached(function) for x in reached.instructions)

    def _leads_to(self, instruction: Instruction, test: Callable[[Instruction], bool]) -> bool:
        return test(instruction) or any(self._contains(f, test) for f in self.callees(instruction))

    def is_mask_free(self, instruction: Instruction) -> bool:
        """Whether its result depends on which lanes happen to reach it together."""
        return self._leads_to(instruction, _is_mask_free)

    def has_mask_free(self, function: Function) -> bool:
        return self._contains(function, _is_mask_free)

    def _cycle(self, function: Function) -> list[Function]:
        """The functions that it calls, and that call it in turn, not counting calls by pointer."""
        return [x for x in self._called(function, False) if function in self._called(x, False)]

    def _shape(self, function: Function) -> Shape:
        _drop_unread_predicates(function)
        if cycle := self._cycle(function):
            if self.has_mask_free(function):
                problem = "a recursive function cannot use a warp operation that has no mask"
                raise CompileError(problem, "Write the recursion as a loop.", function.location)
            function = flattened(function, cycle)
        graph = Graph(function, lambda call: self._leads_to(call, _is_exit))
        cells = Cells(function)
        results = [x for x in function.results if isinstance(x, Register)]
        results += [EXITED, *cells.within(function.results)]
        return Shape(structure(graph, self.is_mask_free), cells, Liveness(graph, cells, results))

    def may_load_addresses(self, kernel: Function) -> bool:
        """Whether it may come by an address that no pointer parameter or variable leads to."""
        structs = (isinstance(x, Variable) and x.is_array for x in kernel.parameters)
        return any(structs) or self._contains(kernel, _loads_64_bits)

    def all_variables(self) -> list[Variable]:
        """The global and constant ones, with those declared within functions."""
        inner = [x for kernel in self.module.kernels.values() for x in self.variables(kernel)]
        found = dict.fromkeys([*self.module.variables, *inner])
        return [x for x in found if x.space in ("global", "const")]

    def _variables(self, kernel: Function) -> list[Variable]:
        """The global and constant variables that the kernel names, and a launch must pass."""
        named = (x for function in self.reached(kernel) for x in function.variables)
        outer = list(dict.fromkeys(x for x in named if x.space in ("global", "const")))
        for variable in outer:
            held = (x for operand in variable.initial for x in leaves(operand))
            outer += dict.fromkeys(x for x in held if isinstance(x, Variable) and x not in outer)
        return [x for x in outer if not is_compilers_own(x)]


def _drop_unread_predicates(function: Function) -> None:
    """nvcc gives every shuffle a second result, which says whether its source was in range."""
    shuffles = [x for x in function.instructions if x.opcode == "shfl" and x.operands]
    read = {x for i in function.instructions for x in i.reads()} if shuffles else set()
    for shuffle in shuffles:
        match shuffle.operands[0]:
            case Group((result, predicate)) if predicate not in read:
                shuffle.operands = result, *shuffle.operands[1:]


def _loads_64_bits(instruction: Instruction) -> bool:
    modifiers = instruction.modifiers
    is_wide = not {"b64", "u64", "s64"}.isdisjoint(modifiers)
    return instruction.opcode in ("ld", "atom") and is_wide and "param" not in modifiers


def _is_exit(instruction: Instruction) -> bool:
    return instruction.opcode == "exit"


def _is_mask_free(instruction: Instruction) -> bool:
    if instruction.opcode in ("vote", "shfl"):
        return "sync" not in instruction.modifiers
    return instruction.opcode == "activemask" or instruction.callee == ACTIVEMASK

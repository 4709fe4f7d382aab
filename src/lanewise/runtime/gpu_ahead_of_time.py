"""A C kernel's code for another build: with its own signature, and only the facts it is told."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.backend.gpu.code import WIDEST_ACCESS, Signature
from lanewise.errors import Dim3
from lanewise.frontend.ptx.syntax import Address, Function, Operand, Variable
from lanewise.ir.nodes import ANY_BLOCK, MAX_GRID
from lanewise.ir.types import GLOBAL
from lanewise.passes.launch_facts import Fact, leaves
from lanewise.runtime.arguments import type_of
from lanewise.runtime.geometry import Geometry
from lanewise.runtime.gpu_code import Outcome, Request, compile_for_gpu
from lanewise.runtime.gpu_targets import gpu_target
from lanewise.runtime.module_kernels import ModuleKernel
from lanewise.runtime.variants import Setting, Specialization

# The launch for which our code and nvcc's are compared.
_TYPICAL_BLOCK: Dim3 = (256, 1, 1)
_TYPICAL_INTEGER = 1024


@dataclass(frozen=True)
class Assumptions:
    block: Dim3 = ANY_BLOCK
    no_overlap: bool = False
    aligned: bool = False
    small: bool = False
    non_negative: bool = False


def compile_ahead(kernel: ModuleKernel, target: str, assumed: Assumptions) -> Outcome:
    function, block = kernel.function, assumed.block
    declared = [x for x in function.parameters if isinstance(x, Variable)]
    pointers = _converted_to_global(function)
    pointers |= {x for x, c in zip(declared, kernel.parameters, strict=True) if c.kind == "*"}
    everything = [*declared, *kernel.program.variables(function)]
    arguments = [_stand_in(variable, variable in pointers) for variable in everything]
    types = tuple(map(type_of, arguments))
    positions = [position for position, _ in leaves(types)]
    passed = list(zip(declared, positions, strict=False))

    small_grid = Geometry((1, 1, 1), block).max_grid
    max_grid = small_grid if assumed.small else MAX_GRID
    setting = Setting(block, max_grid, gpu_target(target).warp_size, False, target)
    facts = tuple(_facts(variable, variable in pointers, assumed) for variable in everything)
    request = Request(
        Specialization(setting, types, facts),
        tuple((n, WIDEST_ACCESS) for x, n in passed if assumed.aligned and x in pointers),
        {f"argument {n}": argument for n, argument in enumerate(arguments, 1)},
        Geometry((1, 1, 1), _TYPICAL_BLOCK if block == ANY_BLOCK else block),
        signature=Signature(
            function.name, tuple((n, GLOBAL if x in pointers else x.element.ir) for x, n in passed)
        ),
    )
    return compile_for_gpu(kernel, request)


def _converted_to_global(function: Function) -> set[Variable]:
    """An `extern "C"` name has no types, but nvcc converts each pointer before its use."""
    holds: dict[Operand, Variable] = {}
    found = set()
    for instruction in function.instructions:
        match instruction.opcode, instruction.operands:
            case "ld", (register, Address(Variable(is_array=False) as parameter, 0)):
                holds[register] = parameter
            case "cvta", (_, register) if register in holds and "global" in instruction.modifiers:
                found.add(holds[register])
    return found.intersection(function.parameters)


def _stand_in(variable: Variable, is_pointer: bool) -> Any:
    if is_pointer:
        return np.empty(1, np.float32)
    if variable.is_array or variable.space != "param":
        return np.zeros(variable.size, np.uint8)
    type = variable.element.ir
    return type.dtype.type(min(_TYPICAL_INTEGER, type.highest))


def _facts(variable: Variable, is_pointer: bool, assumed: Assumptions) -> Fact:
    facts = Fact.WRITABLE | Fact.ALIGNED | Fact.SMALL * assumed.small
    if is_pointer or variable.space == "global":
        return facts | Fact.EXCLUSIVE * assumed.no_overlap
    if variable.is_array or variable.space == "const":
        return facts | Fact.EXCLUSIVE | Fact.SMALL | Fact.CONTIGUOUS
    return facts | Fact.NON_NEGATIVE * assumed.non_negative

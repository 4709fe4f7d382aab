"""A kernel that has no launch, with a typical one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lanewise.errors import Dim3
from lanewise.explain.subjects import Subject, subject_of
from lanewise.frontend.ptx.syntax import Address, Function, Operand, Variable, leaves
from lanewise.ir.signature import Argument, ArrayArgument, ScalarArgument, TupleArgument
from lanewise.runtime.dispatch import Dispatcher
from lanewise.runtime.module_kernels import ModuleKernel
from lanewise.runtime.python_kernels import JitFunction

_GRID = 3, 3, 3
"""The least that has a block in its interior."""
_SIZE = 4096
_THREADS = 256
_ARITHMETIC = frozenset({"mul", "mad", "div", "rem", "shl", "shr", "min", "max", "cvt", "setp"})


def typical_subject(kernel: Dispatcher, block: Dim3 | None, target: str) -> Subject:
    """The kernel is from C, or declares a signature."""
    if isinstance(kernel, ModuleKernel):
        arguments, block = [*_c_arguments(kernel)], block or _c_block(kernel)
    else:
        assert isinstance(kernel, JitFunction)
        arguments = [*map(_typical, kernel.signatures[0].arguments)]
        block = block or (min([_THREADS, *(kernel.launch_bounds or ())[:1]]), 1, 1)
    subject = subject_of(kernel[_GRID, block], arguments, target)
    subject.is_launch = False
    subject.caveats.append(
        "With no launch, this assumes large sizes, and aligned arrays that do not overlap."
    )
    return subject


def _c_block(kernel: ModuleKernel) -> Dim3:
    """A kernel that reads its y index has rows of threads."""
    directives = kernel.function.directives
    if exact := directives.get("reqntid"):
        x, y, z = (*exact, 1, 1)[:3]
        return x, y, z
    threads = int(np.prod(directives.get("maxntid", _THREADS)))
    reached = kernel.program.reached(kernel.function)
    has_rows = any("%tid.y" in x.text for function in reached for x in function.instructions)
    return (16, threads // 16, 1) if has_rows and threads >= 16 else (threads, 1, 1)


def _typical(type: Argument) -> Any:
    match type:
        case ArrayArgument(dtype, ndim):
            return np.zeros([round(2 ** (20 / max(ndim, 1)))] * ndim, dtype)
        case ScalarArgument(dtype):
            return dtype.type(min(_SIZE, np.iinfo(dtype).max) if dtype.kind in "iu" else 1)
        case TupleArgument(items):
            return tuple(map(_typical, items))
    return None


def _c_arguments(kernel: ModuleKernel) -> Iterator[Any]:
    for parameter, variable in zip(kernel.parameters, kernel.function.parameters, strict=True):
        is_doubtful = parameter.kind == "?" and parameter.size == 8
        if parameter.kind == "*" or (is_doubtful and _is_pointer(variable, kernel.function)):
            yield np.zeros(_SIZE, np.uint8)
        elif parameter.number_type is None:
            yield np.void(bytes(parameter.size))
        else:
            yield _typical(ScalarArgument(parameter.number_type))


def _is_pointer(parameter: Operand, kernel: Function) -> bool:
    """An unmangled name does not say. A number is what is computed with and never dereferenced."""
    holders, uses = {parameter}, set()
    for instruction in kernel.instructions:
        operands: Sequence[Operand] = instruction.operands[instruction.has_destination :]
        for operand in operands:
            if holders.isdisjoint(leaves(operand)):
                continue
            is_load = isinstance(operand, Address) and isinstance(operand.base, Variable)
            if is_load or instruction.opcode == "mov":
                holders.add(instruction.operands[0])
            else:
                uses.add("cvta" if isinstance(operand, Address) else instruction.opcode)
    return "cvta" in uses or uses.isdisjoint(_ARITHMETIC)

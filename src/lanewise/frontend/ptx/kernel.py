"""Translates a whole kernel."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.errors import CompileError, Dim3
from lanewise.frontend.ptx import names
from lanewise.frontend.ptx.graph import EXITED
from lanewise.frontend.ptx.machine import Machine
from lanewise.frontend.ptx.parameters import Piece
from lanewise.frontend.ptx.pointers import resolve_pointers
from lanewise.frontend.ptx.program import Program
from lanewise.frontend.ptx.roots import Root
from lanewise.frontend.ptx.step import Step
from lanewise.frontend.ptx.syntax import B64, Function, Instruction, Variable
from lanewise.frontend.ptx.verbatim import name_spaces
from lanewise.frontend.ptx.walk import Walk
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Kernel, Value, constant
from lanewise.ir.signature import Argument, ArrayArgument, ScalarArgument, TupleArgument
from lanewise.ir.types import GLOBAL, I64, SCALARS, Type, integer


class Launch(NamedTuple):
    """All that shapes a kernel's IR but its arguments."""

    block: Dim3
    warp_size: int = 32
    target: str = "cpu"
    check: bool = False


def translate(
    program: Program,
    function: Function,
    arguments: Sequence[Argument],
    variables: Sequence[Variable],
    launch: Launch,
) -> Kernel:
    """The IR of a kernel for arguments of these types.

    First comes an argument for each of the kernel's parameters. An array stands for a pointer to
    its first element, or, where the parameter is a struct, holds the struct's bytes. A tuple is its
    items' bytes, one after another. Then comes an array for each of `variables`. Last may come a
    table of other arrays, with an int64 address and size in each row.
    """
    block, warp_size, target, check = launch
    machine = Machine(program.module, warp_size, target, check or target == "cpu")
    machine.builder.location = function.location
    receiver = _Receiver(Step(machine, Instruction("entry", (), (), function.location)))
    walk, given = Walk(machine, program, function), iter(arguments)
    pieces = [
        receiver.parameter(parameter, next(given), f"argument {n + 1}", walk)
        for n, parameter in enumerate(_parameters(function))
    ]
    for variable in variables:
        label = f"`{names.plain(variable.name)}`"
        receiver.arrays[variable] = receiver.array(next(given), label, variable.space)._replace(
            element=0
        )
    table = next((receiver.array(x, "the exposed arrays", "global") for x in given), None)

    body, builder = machine.builder.region, machine.builder
    prologue, body.ops = body.ops, []
    machine.assign(EXITED, FALSE)
    walk.run(receiver.s, pieces)
    builder.location = function.location
    code, body.ops = body.ops, prologue
    _clear(receiver.s, list(machine.scratch.values()))
    body.ops += code
    builder.effect(ops.YIELD)
    resolve_pointers(machine, receiver.arrays, table)
    if machine.is_nvidia:
        name_spaces(body)
    return Kernel(names.plain(function.name), body, block, warp_size)


def _parameters(kernel: Function) -> list[Variable]:
    variables = [x for x in kernel.parameters if isinstance(x, Variable) and 0 < x.size < 2**15]
    if len(variables) < len(kernel.parameters) or kernel.results:
        problem = f"malformed PTX: `{kernel.name}` has parameters that no kernel can have"
        raise CompileError(problem, "", kernel.location)
    return variables


def _clear(s: Step, variables: list[Variable]) -> None:
    for variable in variables:
        zeros = [constant(I64, 0)] * (variable.size // 8)
        s.store(variable.space, s.machine.address_of(variable), *zeros)
    if any(variable.space == "shared" for variable in variables):
        s.builder.effect(ops.BARRIER)


class _Receiver:
    """Makes the IR's parameters, in order."""

    def __init__(self, s: Step) -> None:
        self.s = s
        self.positions = itertools.count()
        self.arrays: dict[Variable, Root] = {}

    def next(self, type: Type, label: str) -> Value:
        return self.s.op(ops.PARAM, type=type, attribute=ops.Parameter(next(self.positions), label))

    def parameter(
        self, parameter: Variable, argument: Argument, label: str, walk: Walk
    ) -> list[Piece] | None:
        if not (parameter.is_array and isinstance(argument, ArrayArgument)):
            return self.pieces(argument, label)
        if parameter in walk.cells.in_memory:
            self.arrays[parameter] = self.array(argument, label, "param")._replace(element=0)
            return None
        base = self.pointer(argument, label, "param")
        cells = walk.cells.of(parameter)
        return [
            (at, self.s.load("param", self.s.op(ops.ADD, base, at), x.type.ir)[0])
            for at, x in cells
        ]

    def pieces(self, argument: Argument, label: str) -> list[Piece]:
        if isinstance(argument, ArrayArgument):
            return [(0, self.pointer(argument, label, "global"))]
        if isinstance(argument, ScalarArgument):
            bits = 8 * argument.dtype.itemsize
            is_float = argument.dtype.kind == "f" and bits > 16
            return [(0, self.next(SCALARS[f"f{bits}"] if is_float else integer(bits), label))]
        assert isinstance(argument, TupleArgument)
        found, offset = [], 0
        for item in argument.items:
            for _, value in self.pieces(item, label):
                found.append((offset, value))
                offset += value.type.size
        return found

    def pointer(self, argument: ArrayArgument, label: str, space: str) -> Value:
        variable = Variable(label, space, B64, 1, 8, True, self.s.builder.location)
        self.arrays[variable] = self.array(argument, label, space)
        return self.s.machine.address_of(variable)

    def array(self, argument: Argument, label: str, space: str) -> Root:
        """Its bytes reach from its lowest element to its highest, with any gaps between."""
        assert isinstance(argument, ArrayArgument)
        s, pointer, element = self.s, self.next(GLOBAL, label), argument.dtype.itemsize
        extents, strides = (
            [self.next(I64, f"{label}.{field}[{axis}]") for axis in range(argument.ndim)]
            for field in ("shape", "strides")
        )
        low, size = constant(I64, 0), constant(I64, element)
        # Written so that, for a contiguous array, little is left but the product of its extents.
        for extent, stride in zip(reversed(extents), reversed(strides), strict=True):
            step = s.op(ops.MAX, stride, s.op(ops.SUB, 0, stride))
            overhang = s.op(ops.MUL, s.op(ops.MIN, extent, 1), s.op(ops.SUB, size, step))
            size = s.op(ops.ADD, s.op(ops.MUL, step, extent), overhang)
            back = s.op(ops.MUL, s.op(ops.SUB, extent, 1), s.op(ops.MIN, stride, 0))
            low = s.op(ops.ADD, low, back)
        for extent in extents[1:]:
            size = s.op(ops.MUL, size, s.op(ops.MIN, extent, 1))
        return Root(label, space, pointer, s.op(ops.BITCAST, pointer, type=I64), low, size, element)

"""The entry of a C kernel on a GPU: where its structs and its module's variables go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from lanewise.backend.gpu.code import Embedded, EntryParameter, Interface, as_struct
from lanewise.frontend.ptx import Program, names
from lanewise.frontend.ptx.data import holds_addresses, initial_bytes
from lanewise.frontend.ptx.syntax import Function, Variable
from lanewise.ir.signature import Argument, ArrayArgument, TupleArgument
from lanewise.passes.launch_facts import leaves


class VendorPtx(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def program(self) -> Program: ...
    @property
    def function(self) -> Function: ...


@runtime_checkable
class CKernel(Protocol):
    """Its arguments are one for each parameter, then one for each of the program's variables."""

    program: Program
    function: Function

    def vendor_ptx(self, target: str, faithful: bool = False) -> VendorPtx | None: ...


def embedded_in(kernel: CKernel, types: Sequence[Argument]) -> tuple[Embedded, ...]:
    found = []
    for variable, type, (position, *_) in declarations(kernel, types):
        is_struct = variable.space == "param"
        if is_struct and not (variable.is_array and isinstance(type, ArrayArgument)):
            continue
        initial = b"" if holds_addresses(variable) else initial_bytes(variable, lambda _: 0)
        name, space = variable.name, variable.space
        found.append(Embedded(position, space, name, variable.size, variable.alignment, initial))
    return tuple(found)


def vendor_interface(kernel: CKernel, theirs: VendorPtx, types: Sequence[Argument]) -> Interface:
    """It takes the source's parameters, and may write whatever it can reach."""
    twins = {names.demangled(x.name): x for x in theirs.program.variables(theirs.function)}
    variables = [
        x._replace(name=twin.name)
        for x in embedded_in(kernel, types)
        if x.space != "param"
        and (twin := twins.get(names.demangled(x.name)))
        and not holds_addresses(twin)
    ]
    parameters, written = [], {x.position for x in variables if x.space == "global"}
    for variable, type, positions in declarations(kernel, types):
        if variable.space != "param":
            break
        parameter = EntryParameter(positions)
        if isinstance(type, TupleArgument):
            parameter = parameter._replace(make=_fields)
        elif variable.is_array:
            parameter = parameter._replace(make=as_struct)
        parameters.append(parameter)
        written.update(positions)
    return Interface(theirs.function.name, tuple(parameters), tuple(variables), frozenset(written))


def declarations(
    kernel: CKernel, types: Sequence[Argument]
) -> Iterator[tuple[Variable, Argument, tuple[int, ...]]]:
    """Each parameter and variable, with its argument and the positions of that one's leaves."""
    positions = (position for position, _ in leaves(types))
    declared = [*kernel.function.parameters, *kernel.program.variables(kernel.function)]
    for variable, type in zip(declared, types, strict=False):
        assert isinstance(variable, Variable)
        yield variable, type, tuple(next(positions) for _ in leaves([type]))


def _fields(*fields: Any) -> Any:
    """The address of an array is only known at the launch."""
    if any(isinstance(field, np.ndarray) for field in fields):
        return fields
    return np.void(b"".join(field.tobytes() for field in fields))

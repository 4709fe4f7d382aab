"""The allocations that an address may be in, and where each of them lies.

An address is a plain number: the real one for an array, and a constant of our choosing for a
shared or local variable or a table of the compiler's.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend.ptx import accesses, names
from lanewise.frontend.ptx.data import holds_addresses, initial_bytes
from lanewise.frontend.ptx.syntax import Variable
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import CONSTANT, GENERIC, I64, LOCAL, SHARED

# Each variable starts at a multiple of this, and is at least this far from the next.
_SPACING = 1024
_ASSURED_ALIGNMENT = 16
# A global variable that no launch passes is one that nothing can change.
_TYPES = {"shared": SHARED, "local": LOCAL, "param": LOCAL, "global": CONSTANT, "const": CONSTANT}


class Root(NamedTuple):
    what: str
    space: str
    pointer: Value
    address: Value
    """That of `pointer`, in its own space."""
    low: Value
    """The offset of the first byte: below zero for an array with a negative stride."""
    size: Value
    element: int = 0
    """The size of an element, where that is known."""


class Allocator:
    """Makes the roots that no argument brings."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.count = 0
        self.ends = {SHARED: 0, LOCAL: accesses.WINDOWS["local"], CONSTANT: accesses.CONSTANTS}

    def allocate(self, variable: Variable, shows_hardware: bool) -> Root:
        """Dynamic shared memory must come last, as it has no size yet.

        With `shows_hardware`, an instruction that is not modelled may use a shared address.
        """
        builder, name, type = self.builder, names.plain(variable.name), _TYPES[variable.space]
        if holds_addresses(variable):
            problem = f"`{name}` starts with the address of a variable, which has none here"
            raise CompileError(problem, "Set it in the kernel.", builder.location)
        data = initial_bytes(variable).ljust(variable.size, b"\0") if type is CONSTANT else None
        start = (self.ends[type] // _SPACING + 2) * _SPACING
        is_real = shows_hardware and type is SHARED
        slack = variable.alignment if is_real and variable.alignment > _ASSURED_ALIGNMENT else 0
        if type is SHARED and variable.count is None:
            allocation, slack = ops.Allocation(-1, "dynamic shared memory", None), 0
            size = builder.value(ops.DYNAMIC_SHARED_SIZE)
        else:
            allocation = ops.Allocation(self.count, name, variable.size + slack, data)
            size = constant(I64, variable.size)
            self.count, self.ends[type] = self.count + 1, start + variable.size
        pointer = builder.value(ops.ALLOC, type=type, attribute=allocation)
        address = constant(I64, start)
        if is_real:
            pointer, address = self._on_hardware(pointer, slack)
        what = "the thread's local arrays" if "__local_depot" in name else f"`{name}`"
        space = "const" if type is CONSTANT else type.name
        return Root(what, space, pointer, address, constant(I64, 0), size)

    def _on_hardware(self, pointer: Value, alignment: int) -> tuple[Value, Value]:
        value = self.builder.value
        generic = value(ops.BITCAST, value(ops.BITCAST, pointer, type=GENERIC), type=I64)
        address = value(ops.PTX, generic, type=I64, attribute="cvta.to.shared.u64 $0, $1;")
        if not alignment:
            return pointer, address
        negated = value(ops.SUB, constant(I64, 0), address)
        padding = value(ops.AND, negated, constant(I64, alignment - 1))
        return value(ops.OFFSET, pointer, padding), value(ops.ADD, address, padding)

"""Turns each access at an integer address into a checked access at an offset into an allocation.

An address is a plain number throughout: the host's own for an array, and a constant of our choosing
for a shared or local variable. The offset is that number less the allocation's, which the optimizer
cancels. Where there are several candidates, the code picks one as it runs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.errors import Bytes
from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.accesses import WINDOWS
from lanewise.frontend.ptx.machine import Machine
from lanewise.frontend.ptx.provenance import Provenance
from lanewise.frontend.ptx.syntax import Variable
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import FALSE, TRUE, Op, Region, Value, constant, undefined
from lanewise.ir.types import GLOBAL, I32, I64, LOCAL, SHARED, Type

NO_ALLOCATION = (
    "this address is in no variable or array that the kernel was given"
    " (show it any other array with `module.expose`)"
)

# Each variable starts at a multiple of this, and is at least this far from the next.
_SPACING = 1024
_REACHABLE = {
    "generic": ("global", "const", "param", "shared", "local"),
    "global": ("global", "const"),
    "const": ("const", "global"),
    "param": ("param", "local"),
    "local": ("local",),
    "shared": ("shared",),
}


class Root(NamedTuple):
    """An allocation."""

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


def resolve_pointers(
    machine: Machine,
    arrays: dict[Variable, Root],
    table: Root | None,
    name_of: Callable[[str], str],
) -> None:
    """`table` has the address and size of each array that only a pointer in memory can lead to."""
    _Resolver(machine, arrays, table, name_of).run()


class _Resolver:
    def __init__(
        self,
        machine: Machine,
        arrays: dict[Variable, Root],
        table: Root | None,
        name_of: Callable[[str], str],
    ) -> None:
        self.machine, self.builder = machine, machine.builder
        self.arrays, self.table, self.name_of = arrays, table, name_of
        self.roots = dict(arrays)
        self.provenance = Provenance(self.builder.region)
        self.tags: dict[Value, Value] = {}
        """For an address that may be in several variables, the number of the one it is in."""
        self.numbers: dict[Variable, int] = {}

    def run(self) -> None:
        body = self.builder.region
        code, body.ops = body.ops, []
        ends = {SHARED: 0, LOCAL: WINDOWS["local"]}
        named = [op for top in code for op in top.walk() if op.opcode is accesses.ADDRESS]
        # Dynamic shared memory comes last, as it has no size yet.
        for op in sorted(named, key=lambda op: op.attribute.count is None):
            if op.attribute not in self.roots:
                self.builder.location = op.location
                self.allocate(op.attribute, ends)
        self.numbers = {variable: number for number, variable in enumerate(self.roots)}
        body.ops += code
        self.region(body)

    def allocate(self, variable: Variable, ends: dict[Type, int]) -> None:
        type = SHARED if variable.space == "shared" else LOCAL
        is_dynamic = type is SHARED and variable.count is None
        start = (ends[type] // _SPACING + 2) * _SPACING
        ends[type] = ends[type] if is_dynamic else start + variable.size
        name = self.name_of(variable.name)
        allocation = ops.Allocation(len(self.roots), name, variable.size)
        size = constant(I64, variable.size)
        if is_dynamic:
            allocation = ops.Allocation(-1, "dynamic shared memory", None)
            size = self.builder.value(ops.DYNAMIC_SHARED_SIZE)
        pointer = self.builder.value(ops.ALLOC, type=type, attribute=allocation)
        what = "the thread's local arrays" if "__local_depot" in variable.name else f"`{name}`"
        self.roots[variable] = Root(
            what, type.name, pointer, constant(I64, start), constant(I64, 0), size
        )

    def region(self, region: Region) -> None:
        before, region.ops = region.ops, []
        with self.builder.inside(region):
            for op in before:
                self.builder.location = op.location
                if op.opcode is accesses.ADDRESS:
                    self.builder.define(op.results, [self.roots[op.attribute].address])
                elif isinstance(op.attribute, accesses.Access):
                    self.builder.define(op.results, self.access(op))
                elif op.regions:
                    self.construct(op)
                    region.ops.append(op)
                else:
                    region.ops.append(op)
                    if op.results and self.needs_tag(op.result):
                        self.tags[op.result] = self.derived_tag(op)

    # Following which variable an address is in keeps a swap of two buffers as uniform as it was.

    def needs_tag(self, value: Value) -> bool:
        return len(self.provenance[value]) > 1 and bool(self.provenance.variables(value))

    def tag(self, value: Value) -> Value:
        if value in self.tags:
            return self.tags[value]
        variables = self.provenance.variables(value)
        return constant(I32, self.numbers[variables[0]]) if variables else undefined(I32)

    def derived_tag(self, op: Op) -> Value:
        if op.opcode is ops.SELECT:
            return self.builder.value(ops.SELECT, op.operands[0], *map(self.tag, op.operands[1:]))
        return self.tag(next(x for x in op.operands if self.provenance.variables(x)))

    def construct(self, op: Op) -> None:
        carried = op.regions[0].arguments[1:]
        slots = [
            slot
            for slot, result in enumerate(op.results)
            if self.needs_tag(result) or (carried and self.needs_tag(carried[slot]))
        ]
        for slot in slots:
            op.results.append(self.tags.setdefault(op.results[slot], Value(I32, op)))
            if carried:
                op.regions[0].arguments.append(self.tags.setdefault(carried[slot], Value(I32)))
                op.operands.append(self.tag(op.operands[slot + 1]))
        for region in op.regions:
            self.region(region)
            for way in (*region.breaks, region.ops[-1]) if slots else ():
                given = way.operands[way.opcode is ops.BREAK_IF :]
                way.operands += [self.tag(given[slot]) for slot in slots]

    # Accesses

    def access(self, op: Op) -> list[Value]:
        address, spaces = op.operands[0], _REACHABLE[op.attribute.space]
        if op.opcode is not accesses.LOAD:
            spaces = tuple(space for space in spaces if space not in ("const", "param"))
        named = [
            x for x in self.provenance.variables(address) or () if self.roots[x].space in spaces
        ]
        if len(named) == 1:
            return self.within(op, self.roots[named[0]])
        if named:
            tests = {
                variable: self.builder.value(
                    ops.EQ, self.tag(address), constant(I32, self.numbers[variable])
                )
                for variable in sorted(named, key=self.numbers.__getitem__)
            }
        else:
            known = self.provenance.escaped.union(self.arrays, self.provenance[address])
            tests = {
                variable: self.contains(self.offset(op, root), root)
                for variable, root in self.roots.items()
                if root.space in spaces and variable in known
            }
        groups: dict[Type, list[tuple[Value, Root]]] = defaultdict(list)
        for variable, test in tests.items():
            groups[self.roots[variable].pointer.type].append((test, self.roots[variable]))
        return self.among(op, list(groups.values()), is_sure=bool(named))

    def among(self, op: Op, groups: list[list[tuple[Value, Root]]], is_sure: bool) -> list[Value]:
        """A branch for each kind of memory, and selections within each."""
        if not groups:
            return self.elsewhere(op)
        found, root = groups[0][0]
        for test, other in groups[0][1:]:
            found = self.builder.value(ops.OR, found, test)
            pointer, address, low, size = (
                self.builder.value(ops.SELECT, test, *pair)
                for pair in zip(other[2:6], root[2:6], strict=True)
            )
            root = Root(f"{root.what} or {other.what}", root.space, pointer, address, low, size)
        if is_sure and len(groups) == 1:
            return self.within(op, root)
        arms = Region(), Region()
        with self.builder.inside(arms[0]):
            self.builder.effect(ops.YIELD, *self.within(op, root))
        with self.builder.inside(arms[1]):
            self.builder.effect(ops.YIELD, *self.among(op, groups[1:], is_sure))
        return self.builder.branch(found, *arms)

    def elsewhere(self, op: Op) -> list[Value]:
        builder, address, zero = self.builder, op.operands[0], constant(I64, 0)
        if (
            not self.table
            or op.attribute.space not in ("generic", "global")
            or address.type is not I64
        ):
            builder.effect(ops.TRAP, attribute=NO_ALLOCATION)
            return [undefined(result.type) for result in op.results]
        with builder.inside(loop_region([zero, zero, FALSE])) as body:
            row = builder.value(ops.MUL, body.arguments[0], constant(I64, 16))
            start, size = self.emit(self.table.pointer, row, [I64, I64])
            inside = builder.value(ops.ULT, builder.value(ops.SUB, address, start), size)
            builder.effect(ops.BREAK_IF, inside, start, size, TRUE)
            builder.effect(ops.YIELD, zero, zero, FALSE)
        rows = builder.value(ops.ASHR, self.table.size, constant(I64, 4))
        start, size, found = builder.loop(rows, [zero, zero, FALSE], body)
        with builder.when(builder.value(ops.NOT, found)):
            builder.effect(ops.TRAP, attribute=NO_ALLOCATION)
        pointer = builder.value(ops.BITCAST, start, type=GLOBAL)
        return self.within(
            op, Root("the array that this points into", "global", pointer, start, zero, size)
        )

    def offset(self, op: Op, root: Root) -> Value:
        address, base = op.operands[0], root.address
        if root.space == "shared" and op.attribute.space == "generic":
            base = self.builder.value(ops.ADD, base, constant(I64, WINDOWS["shared"]))
        offset = self.builder.value(ops.SUB, address, self.machine.convert(base, address.type))
        return self.machine.convert(offset, I64, signed=True)

    def from_start(self, offset: Value, root: Root) -> Value:
        return offset if root.low.number == 0 else self.builder.value(ops.SUB, offset, root.low)

    def contains(self, offset: Value, root: Root) -> Value:
        return self.builder.value(ops.ULT, self.from_start(offset, root), root.size)

    def within(self, op: Op, root: Root) -> list[Value]:
        builder, offset = self.builder, self.offset(op, root)
        elements = op.results or op.operands[1:]
        size = elements[0].type.size
        width = size * len(elements)
        places = root.size
        if width > 1:
            places = builder.value(ops.ADD, places, constant(I64, 1 - width))
            places = builder.value(ops.MAX, places, constant(I64, 0))
        what = Bytes(root.what, root.element or size, width)
        builder.effect(ops.CHECK, self.from_start(offset, root), places, attribute=what)
        if op.opcode is not accesses.ATOMIC:
            return self.emit(root.pointer, offset, [x.type for x in op.results], op.operands[1:])
        if root.pointer.type is GLOBAL:
            # Some processors stop the process at a misaligned atomic.
            address = op.operands[0]
            excess = builder.value(ops.AND, address, constant(address.type, size - 1))
            with builder.when(builder.value(ops.LT, constant(address.type, 0), excess)):
                builder.effect(ops.TRAP, attribute="the address of this atomic is misaligned")
        pointer = builder.value(ops.OFFSET, root.pointer, offset)
        return [builder.value(ops.ATOMIC, pointer, *op.operands[1:], attribute=op.attribute.update)]

    def emit(
        self, pointer: Value, offset: Value, types: list[Type], values: Sequence[Value] = ()
    ) -> list[Value]:
        """Loads consecutive elements of these types, or stores these values."""
        builder, loaded = self.builder, []
        pointer = builder.value(ops.OFFSET, pointer, offset)
        for n, type in enumerate(types or [value.type for value in values]):
            place = (
                builder.value(ops.OFFSET, pointer, constant(I64, n * type.size)) if n else pointer
            )
            if values:
                builder.effect(ops.STORE, place, values[n])
            else:
                loaded.append(builder.value(ops.LOAD, place, type=type))
        return loaded

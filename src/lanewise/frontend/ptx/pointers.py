"""Turns each access at an integer address into a checked access at an offset into an allocation.

The offset is the address less the allocation's, which the optimizer cancels. Where there are
several candidates, the code picks one as it runs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from lanewise.errors import Bytes
from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.accesses import NOTHING, WINDOWS
from lanewise.frontend.ptx.machine import Machine
from lanewise.frontend.ptx.merges import Merges
from lanewise.frontend.ptx.provenance import Provenance
from lanewise.frontend.ptx.roots import Allocator, Root
from lanewise.frontend.ptx.step import Unmodelled
from lanewise.frontend.ptx.syntax import Variable
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import FALSE, TRUE, Op, Region, Value, constant, undefined
from lanewise.ir.types import GLOBAL, I64, Type

_NO_ALLOCATION = (
    "this address is in no variable or array that the kernel was given"
    " (show it any other array with `module.expose`)"
)
_REACHABLE = {
    "generic": ("global", "const", "param", "shared", "local"),
    "global": ("global", "const"),
    "const": ("const", "global"),
    "param": ("param", "local"),
    "local": ("local",),
    "shared": ("shared",),
}

_Candidates = list[tuple[Value, Root]]
"""Roots of one kind of memory, each with the test that says whether an address is in it."""


def resolve_pointers(machine: Machine, arrays: dict[Variable, Root], table: Root | None) -> None:
    """`table` has the address and size of each array that only a pointer in memory can lead to."""
    builder, body, roots = machine.builder, machine.builder.region, dict(arrays)
    provenance, allocator = Provenance(body), Allocator(builder)
    code, body.ops = body.ops, []
    named = [op for top in code for op in top.walk() if op.opcode is accesses.ADDRESS]
    for op in sorted(named, key=lambda op: op.attribute.count is None):
        if op.attribute not in roots:
            builder.location = op.location
            shows_hardware = bool(machine.unmodelled) and op.attribute in provenance.escaped
            roots[op.attribute] = allocator.allocate(op.attribute, shows_hardware)
    body.ops += code
    _Resolver(machine, Merges(builder, provenance, roots), set(arrays), table).region(body)


class _Resolver:
    def __init__(
        self, machine: Machine, merges: Merges, arrays: set[Variable], table: Root | None
    ) -> None:
        self.machine, self.builder, self.merges = machine, machine.builder, merges
        self.provenance, self.roots = merges.provenance, merges.roots
        self.arrays, self.table = arrays, table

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
                    self.merges.construct(op, self.region)
                else:
                    if op in self.machine.unmodelled:
                        self.refuse_invented_addresses(op)
                    self.merges.plain(op)

    def refuse_invented_addresses(self, op: Op) -> None:
        for operand in op.operands:
            variables = self.provenance.variables(operand) if operand.type is I64 else None
            if not self.arrays.issuperset(variables or ()):
                name = op.attribute.split()[0]
                problem = f"`{name}` is given a shared or local address as a 64-bit number"
                raise Unmodelled(problem, "Write the address in brackets.", op.location)

    def access(self, op: Op) -> list[Value]:
        address, spaces = op.operands[0], _REACHABLE[op.attribute.space]
        if op.opcode is accesses.STORE or op.opcode is accesses.ATOMIC:
            spaces = tuple(space for space in spaces if space not in ("const", "param"))
        named = [
            x for x in self.provenance.variables(address) or () if self.roots[x].space in spaces
        ]
        if len(named) == 1:
            return self.within(op, self.roots[named[0]])
        if named:
            named.sort(key=self.merges.numbers.__getitem__)
            tests = {variable: self.merges.is_in(address, variable) for variable in named}
        else:
            known = self.provenance.escaped | self.provenance[address]
            # A GPU needs only the address, unless there is a check to make.
            known = known | self.arrays if self.machine.checks else known - self.arrays
            tests = {
                variable: self.contains(self.offset(op, root), root)
                for variable, root in self.roots.items()
                if root.space in spaces and variable in known
            }
        groups: dict[Type, _Candidates] = defaultdict(list)
        for variable, test in tests.items():
            groups[self.roots[variable].pointer.type].append((test, self.roots[variable]))
        is_sure = bool(named) or not (self.machine.checks or "global" in spaces)
        return self.among(op, list(groups.values()), is_sure)

    def among(self, op: Op, groups: list[_Candidates], is_sure: bool) -> list[Value]:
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
        builder, address = self.builder, op.operands[0]
        may_be_global = "global" in _REACHABLE[op.attribute.space] and address.type is I64
        if may_be_global and self.machine.target != "cpu":
            return self.at(op, builder.value(ops.BITCAST, address, type=GLOBAL))
        if may_be_global and self.table:
            return self.within(op, self.look_up(address, self.table))
        builder.effect(ops.TRAP, attribute=_NO_ALLOCATION)
        return [undefined(result.type) for result in op.results]

    def look_up(self, address: Value, table: Root) -> Root:
        builder, zero = self.builder, constant(I64, 0)
        with builder.inside(loop_region([zero, zero, FALSE])) as body:
            row = builder.value(ops.MUL, body.arguments[0], constant(I64, 16))
            places = self.elements(builder.value(ops.OFFSET, table.pointer, row), [I64, I64])
            start, size = (builder.value(ops.LOAD, place, type=I64) for place in places)
            inside = builder.value(ops.ULT, builder.value(ops.SUB, address, start), size)
            builder.effect(ops.BREAK_IF, inside, start, size, TRUE)
            builder.effect(ops.YIELD, zero, zero, FALSE)
        rows = builder.value(ops.ASHR, table.size, constant(I64, 4))
        start, size, found = builder.loop(rows, [zero, zero, FALSE], body)
        with builder.when(builder.value(ops.NOT, found)):
            builder.effect(ops.TRAP, attribute=_NO_ALLOCATION)
        pointer = builder.value(ops.BITCAST, start, type=GLOBAL)
        return Root("the array that this points into", "global", pointer, start, zero, size)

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
        offset = self.offset(op, root)
        # A variable's bounds tell the optimizer something, even where no check will be left.
        is_wanted = self.machine.checks or root.size.number is not None
        if is_wanted and op.opcode is not accesses.POINTER:
            self.check(op, root, offset)
        return self.at(op, self.builder.value(ops.OFFSET, root.pointer, offset))

    def check(self, op: Op, root: Root, offset: Value) -> None:
        builder, elements, places = self.builder, op.results or op.operands[1:], root.size
        size = elements[0].type.size
        width = size * len(elements)
        if width > 1:
            places = builder.value(ops.ADD, places, constant(I64, 1 - width))
            places = builder.value(ops.MAX, places, constant(I64, 0))
        what = Bytes(root.what, root.element or size, width)
        builder.effect(ops.CHECK, self.from_start(offset, root), places, attribute=what)
        if op.opcode is accesses.ATOMIC and root.pointer.type is GLOBAL:
            # Some processors stop the process at a misaligned atomic. A launch checks the elements.
            place = offset if root.element >= size else op.operands[0]
            excess = builder.value(ops.AND, place, constant(place.type, size - 1))
            with builder.when(builder.value(ops.LT, constant(place.type, 0), excess)):
                builder.effect(ops.TRAP, attribute="the address of this atomic is misaligned")

    def at(self, op: Op, pointer: Value) -> list[Value]:
        builder, values = self.builder, op.operands[1:]
        if op.opcode is accesses.POINTER:
            return [self.machine.convert(pointer, op.result.type)]
        if op.opcode is accesses.ATOMIC:
            return [builder.value(ops.ATOMIC, pointer, *values, attribute=op.attribute.update)]
        types, loaded, vouched = [x.type for x in op.results or values], [], op.attribute.vouched
        for n, place in enumerate(self.elements(pointer, types)):
            known = vouched._replace(alignment=0) if n else vouched
            attribute = None if known == NOTHING else known
            if values:
                builder.effect(ops.STORE, place, values[n], attribute=attribute)
            else:
                loaded.append(builder.value(ops.LOAD, place, type=types[n], attribute=attribute))
        return loaded

    def elements(self, pointer: Value, types: Sequence[Type]) -> list[Value]:
        offsets = (constant(I64, n * type.size) for n, type in enumerate(types))
        return [
            self.builder.value(ops.OFFSET, pointer, x) if x.number else pointer for x in offsets
        ]

"""Values, ops, regions and kernels."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from lanewise.errors import NOWHERE, Dim3, Location, Remark
from lanewise.ir import ops
from lanewise.ir.ops import Opcode, Trait
from lanewise.ir.types import BOOL, Type

MAX_GRID: Dim3 = (2**31 - 1, 65535, 65535)
MAX_BLOCK_THREADS = 1024
ANY_BLOCK: Dim3 = (1024, 1024, 64)
"""The most threads along each axis. No launch has this block: it stands for one that is unknown."""


_serials = count()


class Value:
    """An op's result, a region's argument or a constant."""

    __slots__ = ("__weakref__", "bounds", "number", "op", "serial", "type")

    def __init__(self, type: Type, op: Op | None = None, number: Any = None) -> None:
        self.type = type
        self.op = op
        self.number = number
        """The int or float of a constant, else None."""
        self.bounds: tuple[int, int] | None = None
        """The least and the most that a carried integer has been shown to be."""
        self.serial = next(_serials)

    def __lt__(self, other: Value) -> bool:
        """In the order that they were made, which is the same in every run."""
        return self.serial < other.serial

    def made_by(self, opcode: Opcode) -> Sequence[Value]:
        """The operands of the op that defines this, if it has that opcode; else nothing."""
        return self.op.operands if self.op is not None and self.op.opcode is opcode else ()


_constants: WeakValueDictionary[tuple[Type, object], Value] = WeakValueDictionary()


def constant(type: Type, number: float) -> Value:
    """Constants stand in no region, and equal ones are one object."""
    if type.kind == "float":
        with np.errstate(over="ignore"):
            rounded = type.dtype.type(number)
        number, key = float(rounded), rounded.tobytes()
    else:
        number = key = type.wrap(int(number))
    known = _constants.get((type, key))
    return known or _constants.setdefault((type, key), Value(type, None, number))


def undefined(type: Type) -> Value:
    """A constant that no lane's behaviour depends on, so anything may stand in for it."""
    return _constants.setdefault((type, None), Value(type, None, 0))


def is_undefined(value: Value) -> bool:
    return value.number == 0 and value is undefined(value.type)


TRUE, FALSE = constant(BOOL, 1), constant(BOOL, 0)


class Op:
    __slots__ = ("attribute", "location", "opcode", "operands", "regions", "results")

    def __init__(
        self,
        opcode: Opcode,
        operands: Iterable[Value],
        result_types: Iterable[Type] = (),
        attribute: Any = None,
        regions: Sequence[Region] = (),
        location: Location = NOWHERE,
    ) -> None:
        self.opcode = opcode
        self.operands = list(operands)
        self.results = [Value(type, self) for type in result_types]
        self.attribute = attribute
        self.regions = regions
        self.location = location

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def moved(self) -> Value:
        """What a load gives, or a store takes."""
        return (self.results or self.operands)[-1]

    def walk(self) -> Iterator[Op]:
        """This op and all within it, in order."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            for region in reversed(op.regions):
                pending += reversed(region.ops)

    def has(self, traits: Trait) -> bool:
        """Whether this op, or any within it, has one of the traits."""
        return any(int.__and__(op.opcode.traits, traits) for op in self.walk())

    def flows(self) -> Iterator[tuple[Value, Value]]:
        """Each result and carried value of an `if` or a `loop`, with each that it may take."""
        for region in self.regions:
            ways = [region.yielded, *(leaving.operands[1:] for leaving in region.breaks)]
            if carried := region.arguments[1:]:
                ways.append(carried)
                yield from zip(carried * 2, self.operands[1:] + region.yielded, strict=True)
            for given in ways:
                yield from zip(self.results, given, strict=True)

    def defined(self) -> set[Value]:
        """The values that exist only within this op's regions."""
        inner = {result for op in self.walk() if op is not self for result in op.results}
        return inner.union(*(region.arguments for op in self.walk() for region in op.regions))


class Region:
    """A straight list of ops that ends with a `yield`."""

    __slots__ = ("arguments", "ops")

    def __init__(self, argument_types: Iterable[Type] = ()) -> None:
        self.arguments = [Value(type) for type in argument_types]
        self.ops: list[Op] = []

    def twin(self) -> Region:
        """An empty region whose arguments will take the same values."""
        made = Region(value.type for value in self.arguments)
        for new, old in zip(made.arguments, self.arguments, strict=True):
            new.bounds = old.bounds
        return made

    @property
    def yielded(self) -> list[Value]:
        return self.ops[-1].operands

    @property
    def breaks(self) -> list[Op]:
        return [op for op in self.ops if op.opcode is ops.BREAK_IF]

    def walk(self) -> Iterator[Op]:
        for op in self.ops:
            yield from op.walk()


@dataclass(eq=False)
class Kernel:
    """What one thread does, and the facts about its launch that no parameter carries."""

    name: str
    body: Region
    block: Dim3
    warp_size: int = 32
    max_grid: Dim3 = MAX_GRID
    remarks: set[Remark] = field(default_factory=set)
    for_gpu: bool = False
    """Whose costs the optimizer goes by."""
    checked: bool = True
    """If not, the optimizer first drops the bounds checks, and so learns nothing from them."""

    @property
    def whole_body(self) -> Region:
        """For analyses, which would draw wrong conclusions from a body that is being rebuilt."""
        assert self.body.ops and self.body.ops[-1].opcode is ops.YIELD, "analysed during an edit"
        return self.body

    @property
    def threads(self) -> int:
        return min(self.block[0] * self.block[1] * self.block[2], MAX_BLOCK_THREADS)

    @property
    def warps(self) -> int:
        return -(-self.threads // self.warp_size)

    def remark(self, location: Location, kind: str, message: str, fixed: bool = True) -> None:
        self.remarks.add(Remark(*location, kind, message, fixed))


def leaves(values: Iterable[Value], within: Container[Value] | None = None) -> set[Value]:
    """What these are computed from by pure ops, as far back as it is `within` if that is given."""
    found, seen, pending = set(), set(), list(values)
    while pending:
        value = pending.pop()
        if value not in seen and value.number is None and (within is None or value in within):
            seen.add(value)
            if value.op and value.op.opcode.pure and (value.op.operands or within is not None):
                pending += value.op.operands
            else:
                found.add(value)
    return found


def coordinates(number: Any, extents: Dim3) -> Any:
    """The x, y and z of a block or thread (or an array of them), numbered with x fastest."""
    return (
        number % extents[0],
        number // extents[0] % extents[1],
        number // extents[0] // extents[1],
    )

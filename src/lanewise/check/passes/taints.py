"""Keeps a taint for each granule of shared and local memory."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

from lanewise.check.passes.places import TAINT_BYTES, Place, Places, taint_scale
from lanewise.check.passes.probes import Extra, Probes
from lanewise.check.sites import Event
from lanewise.ir import ops
from lanewise.ir.expression import Expr, apply, branch, loop, select
from lanewise.ir.nodes import Op
from lanewise.ir.ops import Allocation
from lanewise.ir.types import I32, LOCAL, SHARED, Type, integer

UNWRITTEN = -1
"""Becomes the number of the site that reads it."""


class TaintMemory:
    """A local array's taints are another local array, which can live in registers as well."""

    def __init__(self, probes: Probes, places: Places) -> None:
        self.probes, self.places = probes, places
        self._bases: dict[object, Expr] = {}
        self._reads = {
            origin for op in places.accesses if op.results for origin in places.origins(op)
        }
        with probes.at_start():
            for allocation, space in places.spaces.items():
                is_new = places.group(allocation) not in self._bases
                if allocation in self._reads and places.starts_undefined(allocation) and is_new:
                    self._bases[places.group(allocation)] = self._allocate(allocation, space)
            if SHARED in places.spaces.values():
                probes.builder.effect(ops.BARRIER)

    def origins(self, op: Op) -> list[Allocation]:
        origins = self.places.origins(op) if op in self.places.accesses else []
        return [x for x in origins if isinstance(x, Allocation) and self.places.starts_undefined(x)]

    def _type(self, allocation: Allocation) -> Type:
        return integer(8 * max(self.places.granule(allocation), TAINT_BYTES))

    def _allocate(self, allocation: Allocation, space: Type) -> Expr:
        probes, type = self.probes, self._type(allocation)
        granule = self.places.granule(allocation)
        count = (self.places.size(allocation) + (granule - 1)) >> granule.bit_length() - 1
        if space is LOCAL:
            size = count.value.number * type.size
            twin = allocation._replace(name=f"<taints of {allocation.name}>", size=size)
            base = probes.op(ops.ALLOC, type=LOCAL, attribute=twin)
            first = probes.number(0)
            step = 1
        else:
            base = probes.offset(probes.extras[Extra.TAINTS], self.places.first_taint(allocation))
            first, step = probes.thread(), probes.kernel.threads

        def clear(number: Expr, unchanged: Expr) -> list[Expr]:
            place = probes.offset(base, (first + number * step) * type.size)
            probes.builder.effect(ops.STORE, place.value, probes.number(UNWRITTEN, type).value)
            return [unchanged]

        loop(apply(ops.FLOORDIV, count - first + (step - 1), step), [first], clear)
        return base

    def _places(self, op: Op) -> Iterator[tuple[Place, Type, list[Expr]]]:
        """Each with the pointers to its taints. Memory that nothing reads has none."""
        read = [origin for origin in self.origins(op) if self.places.group(origin) in self._bases]
        for origin, place in zip(read, self.places.of(op, read), strict=True):
            granule, type = self.places.granule(origin), self._type(origin)
            base = self._bases[self.places.group(origin)]
            start = self.probes.offset(base, place.offset * taint_scale(granule))
            count = self.places.accesses[op] // granule
            yield place, type, [self.probes.offset(start, n * type.size) for n in range(count)]

    def load(self, op: Op) -> Expr:
        """A wide load of memory that is written in part is a copy of a struct with its padding."""
        probes, taint = self.probes, self.probes.number(0, I32)

        def read(site: int, type: Type, pointers: list[Expr]) -> list[Expr]:
            stored = (
                pointer.convert(ops.LOAD, type).resized(I32, signed=False) for pointer in pointers
            )
            least = reduce(partial(apply, ops.UMIN), stored)
            return [select(least.equals(UNWRITTEN), site, least)]

        for place, type, pointers in self._places(op):
            action = f"read from {self.places.name(place.origin)} before anything was written there"
            site = probes.site(Event.ORIGIN, action, "uninitialized")
            (taint,) = branch(
                place.is_here, partial(read, site, type, pointers), partial(list, [taint])
            )
        return taint

    def store(self, op: Op, taint: Expr) -> None:
        for place, type, pointers in self._places(op):
            with self.probes.when(place.is_here):
                for pointer in pointers:
                    self.probes.builder.effect(
                        ops.STORE, pointer.value, taint.resized(type, signed=False).value
                    )

"""Which allocations a pointer may point into."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce

from lanewise.analysis.intervals import MAX_SHARED_BYTES, Interval
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Value
from lanewise.ir.ops import Allocation, Parameter, Trait

Origin = Parameter | Allocation | None
"""None is an allocation that cannot be named, such as that of a pointer read from memory."""


class Aliasing:
    def __init__(self, kernel: Kernel) -> None:
        self._inputs: dict[Value, list[Value]] = defaultdict(list)
        self._origins: dict[Value, set[Origin]] = {}
        for op in kernel.whole_body.walk():
            self._link(op)

    def _link(self, op: Op) -> None:
        if op.opcode.pure:
            self._inputs[op.result] = [x for x in op.operands if x.type.kind == "pointer"]
        for target, value in op.flows():
            self._inputs[target].append(value)

    def origins(self, pointer: Value) -> set[Origin]:
        if pointer not in self._origins:
            found: set[Origin] = set()
            seen, pending = {pointer}, [pointer]
            while pending:
                value = pending.pop()
                if value.op and value.op.opcode in (ops.PARAM, ops.ALLOC):
                    found.add(value.op.attribute)
                elif value.number is None and not self._inputs[value]:
                    found.add(None)
                pending += set(self._inputs[value]) - seen
                seen.update(self._inputs[value])
            self._origins[pointer] = found
        return self._origins[pointer]

    def reach(self, pointer: Value) -> Interval | None:
        """The offsets of the bytes in its allocation, from wherever that allocation starts."""
        reaches = [_reach(origin) for origin in self.origins(pointer)]
        return reduce(Interval.union, filter(None, reaches)) if reaches and all(reaches) else None

    def may_overlap(self, a: Value, b: Value) -> bool:
        return any(_may_overlap(x, y) for x in self.origins(a) for y in self.origins(b))

    def may_write(self, within: list[Op], pointer: Value) -> bool:
        writes = (op for top in within for op in top.walk() if op.opcode.traits & Trait.WRITES)
        return any(self.may_overlap(op.operands[0], pointer) for op in writes)


ARGUMENTS = "arguments"
"""The class of the arrays that a launch may have passed twice."""


def alias_class(origin: Origin) -> object:
    """Bytes are shared only within a class, and with the class None."""
    if isinstance(origin, Parameter):
        return origin.position if origin.exclusive else ARGUMENTS
    return "dynamic" if origin and origin.size is None else origin


def _reach(origin: Origin) -> Interval | None:
    if isinstance(origin, Allocation):
        return Interval(0, (origin.size or MAX_SHARED_BYTES) - 1)
    if origin is None or origin.lowest is None or origin.highest is None:
        return None
    return Interval(origin.lowest, origin.highest)


def _may_overlap(a: Origin, b: Origin) -> bool:
    return a is None or b is None or alias_class(a) == alias_class(b)

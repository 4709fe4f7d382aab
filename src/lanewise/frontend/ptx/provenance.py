"""Which variables and arrays each integer may be an address in.

A wrong answer cannot corrupt memory, since every access is checked against what was found. It would
make a valid access fault, so whatever is not plainly "an address plus a number" gives up.
"""

from __future__ import annotations

from enum import Enum, auto

from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.syntax import Variable
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value
from lanewise.ir.types import BOOL


class Unnamed(Enum):
    NUMBER = auto()
    """Owes nothing to a known address. If it is one after all, it came from memory."""
    MIXTURE = auto()
    """Such as the distance between two arrays: adding it to an address may lead anywhere."""


Sources = frozenset[Variable | Unnamed]
"""Empty for a constant, such as the null pointer."""

_NONE: Sources = frozenset()
_NUMBER: Sources = frozenset([Unnamed.NUMBER])
_MIXTURE: Sources = frozenset([Unnamed.MIXTURE])
_KEEPS = (ops.COPY, ops.SEXT, ops.ZEXT, ops.TRUNC, ops.BITCAST)
_MAX_ALIGNMENT = 4096


class Provenance:
    def __init__(self, body: Region) -> None:
        self._sources: dict[Value, Sources] = {}
        self.escaped: set[Variable | Unnamed] = set()
        """Those that an address of unknown origin may be in."""
        self._changed = True
        while self._changed:
            self._changed = False
            self._region(body)

    def __getitem__(self, value: Value) -> Sources:
        return _NONE if value.number is not None else self._sources.get(value, _NUMBER)

    def variables(self, value: Value) -> list[Variable] | None:
        """None if the analysis cannot name them."""
        sources = self[value]
        named = [source for source in sources if isinstance(source, Variable)]
        return named if named and len(named) == len(sources) else None

    def _join(self, value: Value, inputs: list[Value]) -> bool:
        before = self._sources.get(value, _NONE)
        self._sources[value] = before.union(*(self[x] for x in inputs))
        return self._sources[value] != before

    def _region(self, region: Region) -> None:
        for op in region.ops:
            if op.opcode is ops.IF:
                for arm in op.regions:
                    self._region(arm)
                for slot, result in enumerate(op.results):
                    self._join(result, [arm.yielded[slot] for arm in op.regions])
            elif op.opcode is ops.LOOP:
                self._loop(op)
            elif op.opcode is accesses.ADDRESS:
                self._sources[op.result] = frozenset([op.attribute])
            elif not self._sources.keys().isdisjoint(op.operands):
                self._op(op)

    def _loop(self, op: Op) -> None:
        body = op.regions[0]
        for value, first in zip(body.arguments[1:], op.operands[1:], strict=True):
            self._join(value, [first])
        self._region(body)
        breaks = body.breaks
        for slot, value in enumerate(body.arguments[1:]):
            self._changed |= self._join(value, [body.yielded[slot]])
            ways = [leaving.operands[slot + 1] for leaving in breaks]
            self._join(
                op.results[slot], ways if op.operands[0].number == ops.FOREVER else [value, *ways]
            )

    def _op(self, op: Op) -> None:
        if op.opcode is ops.YIELD or op.opcode is ops.BREAK_IF:
            return
        if not op.opcode.pure:
            is_access = isinstance(op.attribute, accesses.Access)
            self.escaped.update(*(self[x] for x in op.operands[is_access:]))
        elif op.result.type is not BOOL:
            self._sources[op.result] = self._derived(op)
            if self._sources[op.result] is _MIXTURE:
                self.escaped.update(*(self[x] for x in op.operands))

    def _derived(self, op: Op) -> Sources:
        given = [self[x] for x in op.operands]
        if op.opcode is ops.SELECT:
            return given[1] | given[2]
        addresses = [sources for sources in given if not sources <= _NUMBER]
        if not addresses:
            return _NUMBER
        if op.opcode is ops.SUB and len(addresses) == 2:
            return _NUMBER if given[0] == given[1] != _MIXTURE and len(given[0]) == 1 else _MIXTURE
        if len(addresses) > 1:
            return _MIXTURE
        if op.opcode in _KEEPS or op.opcode in (ops.ADD, ops.OR, ops.XOR):
            return addresses[0]
        number = op.operands[-1].number
        if op.opcode is ops.SUB and given[0] is addresses[0]:
            return addresses[0]
        if op.opcode is ops.AND and number is not None and abs(number) <= _MAX_ALIGNMENT:
            return addresses[0] if number < 0 else _NUMBER
        return _MIXTURE

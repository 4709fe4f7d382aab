"""In a warp of 64, finds where a mask of lanes is held in 32 bits, and so loses some."""

from __future__ import annotations

from collections import defaultdict

from lanewise.check.passes.probes import Probes
from lanewise.check.sites import Event
from lanewise.ir import ops
from lanewise.ir.expression import Expr, select
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import I32

_MASKS = (ops.ACTIVEMASK, ops.BALLOT, ops.MATCH)
_CASTS = (ops.COPY, ops.SEXT, ops.ZEXT)


class Narrowing:
    def __init__(self, probes: Probes) -> None:
        self.probes = probes
        self._users: dict[Value, list[Op]] = defaultdict(list)
        for op in probes.own if probes.kernel.warp_size > 32 else ():
            for operand in op.operands:
                self._users[operand].append(op)

    def __contains__(self, op: Op) -> bool:
        if not self._users or op.opcode not in (ops.TRUNC, ops.SHL) or op.result.type is not I32:
            return False
        if op.opcode is ops.SHL:
            return _maker(op.operands[1]) is ops.LANE_ID
        # Code that also shifts the mask takes it half by half. One that picks bits means to.
        return (
            _maker(op.operands[0]) in _MASKS
            and not any(x.opcode in (ops.LSHR, ops.ASHR) for x in self._users[op.operands[0]])
            and not all(map(_picks_bits, self._users[op.result]))
        )

    def taint(self, op: Op) -> Expr:
        probes, operand = self.probes, self.probes.of(op.operands[-1])
        if op.opcode is ops.SHL:
            is_whole, action = operand < 32, "made by shifting 32 bits by a lane above 31"
        else:
            is_whole, action = (operand >> 32).equals(0), "cut from a mask of 64 lanes to 32 bits"
        site = probes.site(Event.ORIGIN, action, "warp-size")
        return select(is_whole, probes.number(0, I32), site)


def _maker(value: Value) -> ops.Opcode | None:
    while value.op and value.op.opcode in _CASTS:
        value = value.op.operands[0]
    return value.op.opcode if value.op else None


def _picks_bits(op: Op) -> bool:
    return op.opcode is ops.AND and any(operand.number is not None for operand in op.operands)

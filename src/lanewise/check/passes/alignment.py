"""Tests each address that is not sure to be a multiple of its access's size."""

from __future__ import annotations

from collections import defaultdict

from lanewise.check.passes.places import Places
from lanewise.check.passes.probes import Probes, vouched
from lanewise.check.sites import Problem
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value
from lanewise.ir.ops import Allocation
from lanewise.passes.launch_facts import Fact

_WIDEST = 64
_KEEP_ALIGNMENT = (
    *(ops.ADD, ops.SUB, ops.OFFSET, ops.OR, ops.XOR, ops.MIN, ops.MAX),
    *(ops.COPY, ops.SEXT, ops.ZEXT, ops.TRUNC, ops.BITCAST),
)


def probe_alignment(probes: Probes, places: Places) -> None:
    known = _Alignments(probes, places)
    for op, size in places.accesses.items():
        if known[op.operands[0]] < (width := max(size, vouched(op).alignment)):
            with probes.before(op):
                _probe(probes, places, op, width)


def _probe(probes: Probes, places: Places, op: Op, size: int) -> None:
    verb = "reads" if op.opcode is ops.LOAD else "writes"
    for origin, is_here, offset in places.of(op, places.origins(op)):
        address = offset if isinstance(origin, Allocation) else probes.of(op.operands[0]).bits()
        action = f"{verb} {size} bytes of {places.name(origin)}"
        probes.fault_if(is_here & ~(address & size - 1).equals(0), Problem.MISALIGNED, action)


class _Alignments:
    """A power of two that divides each value. Assumes the best, until that is borne out."""

    def __init__(self, probes: Probes, places: Places) -> None:
        self._known: dict[Value, int] = defaultdict(lambda: _WIDEST)
        self._parameters = {
            position + word: leaf.dtype.alignment
            for position, (leaf, facts) in places.arrays.items()
            for word in (0, *range(1 + leaf.ndim, 1 + 2 * leaf.ndim))
            if Fact.ALIGNED in facts
        }
        while sum(map(self._lower, probes.own)):
            pass

    def __getitem__(self, value: Value) -> int:
        if value.type.kind == "float":
            return 1
        return self._known[value] if value.number is None else _lowest_bit(value.number)

    def _lower(self, op: Op) -> bool:
        bounds = [(target, self[source]) for target, source in op.flows()]
        if op.opcode is ops.LOOP:
            bounds.append((op.regions[0].arguments[0], 1))
        elif op.results and not op.regions:
            bounds.append((op.result, self._of(op)))
        lower = [(value, bound) for value, bound in bounds if bound < self._known[value]]
        for value, bound in lower:
            self._known[value] = min(bound, self._known[value])
        return bool(lower)

    def _of(self, op: Op) -> int:
        operands = [self[operand] for operand in op.operands]
        match op.opcode:
            case ops.ALLOC:
                return _WIDEST
            case ops.PARAM:
                return self._parameters.get(op.attribute.position, 1)
            case ops.MUL:
                return operands[0] * operands[1]
            case ops.SHL:
                return operands[0] << int((op.operands[1].number or 0) % 64)
            case ops.AND:
                return max(operands)
            case ops.SELECT:
                return min(operands[1:])
        return min(operands) if op.opcode in _KEEP_ALIGNMENT else 1


def _lowest_bit(number: int) -> int:
    return min(number & -number or _WIDEST, _WIDEST)

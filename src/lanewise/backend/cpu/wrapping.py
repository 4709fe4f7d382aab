"""Tests the loose indices of a check or an access, and gives their true values lane by lane."""

from __future__ import annotations

from lanewise.backend.cpu.lanes import Lanes, Picker
from lanewise.backend.llvm.writer import Operand
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value


def doubtful_indices(lanes: Lanes, op: Op) -> dict[Value, int]:
    spreads, indices = lanes.spreads, lanes.frame.to_test.get(op, {})
    return {x: n for x, n in indices.items() if x in spreads.loose and not spreads[x].varying}


def any_outside(lanes: Lanes, value: Value, lowest: int, count: Operand | int) -> Operand:
    """Whether any lane, active or not, lies outside that many numbers from the lowest."""
    f, spread, outside = lanes.f, lanes.spreads[value], []
    for first in range(0, lanes.width, spread.group):
        offsets = spread.offsets[first : first + spread.group]
        for offset in sorted({min(offsets), max(offsets)}):
            extreme = f.binary("add", lanes.scalar(value, first), offset - lowest)
            outside.append(f.compare("uge", extreme, count))
    return f.any_of(outside)


def may_wrap(lanes: Lanes, op: Op) -> Operand:
    lowest = {x: -(2**31) if x.made_by(ops.SEXT) else 0 for x in doubtful_indices(lanes, op)}
    tests = [any_outside(lanes, x, low, 2**31 - low) for x, low in lowest.items()]
    return lanes.f.any_of(tests)


def true_picker(lanes: Lanes, op: Op) -> Picker:
    """Of the op's first operand."""
    f, pick = lanes.f, lanes.picker(op.operands[0])
    terms = [(x, factor, lanes.picker(x)) for x, factor in doubtful_indices(lanes, op).items()]

    def corrected(lane: Operand) -> Operand:
        total = pick(lane)
        for index, factor, pick_index in terms:
            taken = pick_index(lane)
            true = f.resize(f.resize(taken, "i32"), "i64", signed=bool(index.made_by(ops.SEXT)))
            total = f.binary("add", total, f.binary("mul", f.binary("sub", true, taken), factor))
        return total

    return corrected

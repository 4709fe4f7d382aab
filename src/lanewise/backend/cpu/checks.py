"""A warp's bounds checks: a quick test that may raise a false alarm, and then an exact one."""

from __future__ import annotations

from functools import reduce

from lanewise.backend.cpu.lanes import Lanes, Picker
from lanewise.backend.llvm.writer import Operand, i64
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value


def emit_check(lanes: Lanes, op: Op) -> None:
    f, (index, extent), spreads = lanes.f, op.operands, lanes.spreads
    terms = spreads.ranges.sums[index].terms
    loose = {x: n for x, n in terms.items() if x in spreads.loose and not spreads[x].varying}
    alarms = [_may_be_outside(lanes, index, extent), *(_may_wrap(lanes, x) for x in loose)]
    with f.when(_any(lanes, alarms), rarely=True):
        pick_index, pick_extent = _exact_picker(lanes, index, loose), lanes.picker(extent)
        if spreads[index].uniform and spreads[extent].uniform and not loose:
            lane = lanes.first(lanes.active)
            lanes.frame.fault(op, lane, pick_index(lane), pick_extent(lane))
            return
        with lanes.each_lane(briefly=True) as lane:
            own = pick_index(lane), pick_extent(lane)
            with f.when(f.compare("uge", *own), rarely=True):
                lanes.frame.fault(op, lane, *own)


def _any(lanes: Lanes, tests: list[Operand]) -> Operand:
    return reduce(lambda a, b: lanes.f.binary("or", a, b), tests)


def _extremes(lanes: Lanes, value: Value) -> list[Operand]:
    """The least and the greatest of each group of lanes, active or not."""
    spread = lanes.spreads[value]
    return [
        lanes.f.binary("add", lanes.scalar(value, first), i64(offset))
        for first in range(0, lanes.width, spread.group)
        for offsets in [spread.offsets[first : first + spread.group]]
        for offset in sorted({min(offsets), max(offsets)})
    ]


def _may_be_outside(lanes: Lanes, index: Value, extent: Value) -> Operand:
    f = lanes.f
    if lanes.spreads[index].varying or not lanes.spreads[extent].uniform:
        narrow = lanes.fits_32_bits(index) and lanes.fits_32_bits(extent)
        sides = map(lanes.low_halves if narrow else lanes.vector, (index, extent))
        return lanes.any(lanes.among_active(lanes.to_bits(f.compare("uge", *sides))))
    return _any(lanes, [f.compare("uge", x, lanes.scalar(extent)) for x in _extremes(lanes, index)])


def _may_wrap(lanes: Lanes, loose: Value) -> Operand:
    f, lowest = lanes.f, -(2**31) if loose.made_by(ops.SEXT) else 0
    shifted = (f.binary("sub", x, lowest) for x in _extremes(lanes, loose))
    return _any(lanes, [f.compare("uge", x, 2**31 - lowest) for x in shifted])


def _exact_picker(lanes: Lanes, index: Value, loose: dict[Value, int]) -> Picker:
    f, pick, pickers = lanes.f, lanes.picker(index), {x: lanes.picker(x) for x in loose}

    def corrected(lane: Operand) -> Operand:
        total = pick(lane)
        for value, factor in loose.items():
            taken = pickers[value](lane)
            true = f.resize(f.resize(taken, "i32"), "i64", signed=bool(value.made_by(ops.SEXT)))
            total = f.binary("add", total, f.binary("mul", f.binary("sub", true, taken), factor))
        return total

    return corrected

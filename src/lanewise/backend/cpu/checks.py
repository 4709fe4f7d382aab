"""A warp's bounds checks: a quick test that may raise a false alarm, and then an exact one."""

from __future__ import annotations

from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.cpu.wrapping import any_outside, doubtful_indices, may_wrap, true_picker
from lanewise.backend.llvm.writer import Operand, i64
from lanewise.ir.nodes import Op, Value
from lanewise.ir.types import BOOL

_MAX_SHIFT = 1 << 20


def emit_check(lanes: Lanes, op: Op) -> None:
    f, (index, extent), spreads = lanes.f, op.operands, lanes.spreads
    alarm, is_loose = _may_be_outside(lanes, index, extent), doubtful_indices(lanes, op)
    with f.when(f.binary("or", alarm, may_wrap(lanes, op)) if is_loose else alarm, rarely=True):
        pick_index, pick_extent = true_picker(lanes, op), lanes.picker(extent)
        if spreads[index].uniform and spreads[extent].uniform and not is_loose:
            lane = lanes.first(lanes.active)
            lanes.frame.fault(op, lane, pick_index(lane), pick_extent(lane))
            return
        with lanes.each_lane(briefly=True) as lane:
            own = pick_index(lane), pick_extent(lane)
            with f.when(f.compare("uge", *own), rarely=True):
                lanes.frame.fault(op, lane, *own)


def _element_may_be_outside(lanes: Lanes, offset: Value, extent: Value) -> Operand | None:
    """For an offset in bytes that is a multiple of a 32-bit index, this compares that index."""
    f, spreads = lanes.f, lanes.spreads
    form = spreads.ranges.exact(offset)
    if not spreads[offset].varying or not spreads[extent].uniform or len(form.terms) != 1:
        return None
    ((index, size),) = form.terms.items()
    if size <= 0 or index not in lanes.held or spreads.ranges[extent].low < 0:
        return None
    shift, within = divmod(form.constant, size)
    if index.type is BOOL or not lanes.fits_32_bits(index) or abs(shift) >= _MAX_SHIFT:
        return None
    room = f.binary("add", lanes.scalar(extent), size - 1 - within)
    # A sum that wraps around lands past this limit.
    limit = f.intrinsic("umin", f.binary("udiv", room, size), i64(2**31 - _MAX_SHIFT))
    shifted = f.binary("add", f.resize(lanes.vector(index), "i32", signed=True), shift)
    outside = f.compare("uge", shifted, f.splat(f.resize(limit, "i32"), lanes.width))
    return lanes.any(lanes.among_active(lanes.to_bits(outside)))


def _may_be_outside(lanes: Lanes, index: Value, extent: Value) -> Operand:
    if alarm := _element_may_be_outside(lanes, index, extent):
        return alarm
    if lanes.spreads[index].varying or not lanes.spreads[extent].uniform:
        narrow = lanes.fits_32_bits(index) and lanes.fits_32_bits(extent)
        sides = map(lanes.low_halves if narrow else lanes.vector, (index, extent))
        return lanes.any(lanes.among_active(lanes.to_bits(lanes.f.compare("uge", *sides))))
    return any_outside(lanes, index, 0, lanes.scalar(extent))

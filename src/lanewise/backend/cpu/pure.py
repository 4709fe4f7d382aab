"""Pure ops on a warp: scalar wherever the result's spread is known, and otherwise on vectors."""

from __future__ import annotations

from lanewise.analysis.negative_indices import sign_tested
from lanewise.analysis.ranges import Ranges
from lanewise.backend.cpu.lanes import Lanes, Parts
from lanewise.backend.cpu.through_doubles import emulated
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Operand, i64, literals
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.types import BOOL, I32, I64

_UNSIGNED_TWINS = {ops.FLOORDIV: ops.UDIV, ops.FLOORMOD: ops.UREM}
_NARROWABLE = (ops.LT, ops.EQ, ops.MIN, ops.MAX, ops.MUL, ops.SITOF, *_UNSIGNED_TWINS)
_MAX_MASK_TABLE = 256


def emit_pure(lanes: Lanes, op: Op) -> Parts:
    spread = lanes.spreads[op.result]
    if not spread.varying:
        return [_in_one_lane(lanes, op, lane) for lane in range(0, lanes.width, spread.group)]
    if op.result.type is BOOL and (bits := _on_bits(lanes, op)):
        return [bits]
    vector = _in_all_lanes(lanes, op)
    return [lanes.to_bits(vector) if op.result.type is BOOL else vector]


def is_lane_by_lane(op: Op, ranges: Ranges) -> bool:
    """No vector unit divides integers of 64 bits."""
    is_wide = op.opcode in ops.DIVISIONS and not all(ranges[x].fits(I32) for x in op.operands)
    return is_wide and op.operands[1].number is None


def _position(lanes: Lanes, op: Op, lane: Operand) -> Operand:
    if op.opcode is ops.LANE_ID:
        return lane
    f = lanes.f
    first = f.binary("mul", f.resize(lanes.frame.warp, "i32"), lanes.width)
    first = f.splat(first, lane.width) if lane.width else first
    return lanes.frame.thread_index(f.binary("add", first, lane), op.attribute)


def _opcode(lanes: Lanes, op: Op) -> ops.Opcode:
    if op.opcode in _UNSIGNED_TWINS and all(lanes.spreads.ranges[x].low >= 0 for x in op.operands):
        return _UNSIGNED_TWINS[op.opcode]
    return op.opcode


def _in_one_lane(lanes: Lanes, op: Op, lane: int) -> Operand:
    if op.opcode in (ops.THREAD_IDX, ops.LANE_ID):
        return _position(lanes, op, Operand("i32", str(lane)))
    if not op.operands:
        return lanes.frame.leaf(op)
    operands = [lanes.scalar(operand, lane) for operand in op.operands]
    if op.result in lanes.spreads.loose:
        return lanes.f.resize(operands[0], "i64", signed=True)
    if op.result.type is I64 and sign_tested(op) and op.operands[1].made_by(ops.ADD):
        return lanes.f.select(*operands, rarely=True)
    return arithmetic.emit(lanes.f, _opcode(lanes, op), operands, element_of(op.result.type))


def _in_all_lanes(lanes: Lanes, op: Op) -> Operand:
    f, element = lanes.f, element_of(op.result.type)
    if op.opcode is ops.THREAD_IDX:
        return _position(lanes, op, literals("i32", range(lanes.width)))
    if op.opcode is ops.TRUNC and op.operands[0].type is I64:
        return f.resize(lanes.low_halves(op.operands[0]), element)
    if op.opcode in _NARROWABLE and op.operands[0].type in (I32, I64):
        integers = [x for x in (*op.operands, op.result) if x.type is I64]
        if all(map(lanes.fits_32_bits, integers)):
            narrow = _in_32_bits(lanes, op)
            return f.resize(narrow, element, signed=True) if op.result.type is I64 else narrow
    if is_lane_by_lane(op, lanes.spreads.ranges) and lanes.active is not lanes.everyone:
        pickers, opcode = [lanes.picker(operand) for operand in op.operands], _opcode(lanes, op)
        return lanes.gather(element, lambda n: arithmetic.emit(f, opcode, [x(n) for x in pickers]))
    operands = [lanes.vector(operand) for operand in op.operands]
    if result := emulated(lanes, op, operands):
        return result
    if op.opcode is ops.SELECT and lanes.spreads[op.operands[0]].uniform:
        operands[0] = lanes.scalar(op.operands[0])
    return arithmetic.emit(f, _opcode(lanes, op), operands, element)


def _in_32_bits(lanes: Lanes, op: Op) -> Operand:
    """Vector units have half as many 64-bit lanes, and often cannot multiply or convert them."""
    operands = [lanes.low_halves(x) if x.type is I64 else lanes.vector(x) for x in op.operands]
    element = element_of(op.result.type)
    return emulated(lanes, op, operands) or arithmetic.emit(
        lanes.f, _opcode(lanes, op), operands, element
    )


def _on_bits(lanes: Lanes, op: Op) -> Operand | None:
    """Without mask registers, LLVM builds a vector of truths bit by bit to compute on it."""
    f = lanes.f
    if op.operands[0].type is not BOOL:
        return _looked_up(lanes, op) if op.opcode in (ops.LT, ops.EQ) else None
    bits = [lanes.bits(x) for x in op.operands]
    if op.opcode is ops.SELECT:
        return lanes.blend(*bits)
    if op.opcode is ops.EQ:
        return f.invert(f.binary("xor", *bits))
    is_logic = op.opcode in (ops.AND, ops.OR, ops.XOR, ops.NOT)
    return arithmetic.emit(f, op.opcode, bits) if is_logic else None


def _looked_up(lanes: Lanes, op: Op) -> Operand | None:
    """Where both sides have known offsets, the mask depends only on the gap between first lanes."""
    f, (a, b) = lanes.f, op.operands
    gap = lanes.spreads[a].plus(lanes.spreads[b], -1)
    if gap.varying or not all(map(lanes.spreads.cannot_wrap, op.operands)):
        return None
    low, high = min(gap.offsets) - 1, max(gap.offsets) + 1
    if high - low > _MAX_MASK_TABLE:
        return None
    holds = int.__lt__ if op.opcode is ops.LT else int.__eq__
    element, masks = lanes.everyone.element, []
    for first in range(0, lanes.width, gap.group):
        group = range(first, first + gap.group)
        table = f.module.table(
            element,
            (sum(holds(gap.offsets[n], room) << n for n in group) for room in range(low, high + 1)),
        )
        sides = (f.resize(lanes.scalar(x, first), "i64", signed=True) for x in (b, a))
        room = f.intrinsic("ssub.sat", *sides)
        room = f.intrinsic("smin", f.intrinsic("smax", room, i64(low)), i64(high))
        masks.append(f.load(element, f.index(table, element, f.binary("sub", room, low))))
    return f.any_of(masks)

"""Integer work that vector units have no instruction for, done exactly in float64.

LLVM would take the vectors apart, lane by lane.
"""

from __future__ import annotations

from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.writer import Function, Operand
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.types import F64, I32, I64

_MAGIC = 1.5 * 2**52
"""Added to a whole number below 2^51, it leaves that number in the low bits."""
_MAGIC_BITS = 0x4338 << 48


def emulated(lanes: Lanes, op: Op, operands: list[Operand]) -> Operand | None:
    processor = lanes.frame.processor
    if op.opcode in ops.DIVISIONS and operands[0].element == "i32":
        return _divided(lanes, op, *operands) if op.operands[1].number is None else None
    if not processor.has("avx2") or processor.has("avx512dq"):
        return None
    if op.opcode is ops.FTOSI and op.result.type is I64:
        return _truncated(lanes, operands[0])
    if op.opcode is ops.SITOF and operands[0].element == "i64" and op.result.type is F64:
        return _as_double(lanes.f, operands[0])
    return None


def _divided(lanes: Lanes, op: Op, a: Operand, b: Operand) -> Operand:
    """53 bits tell apart the whole parts of all quotients of 32-bit numbers."""
    f, opcode = lanes.f, op.opcode
    widening = "uitofp" if opcode in (ops.UDIV, ops.UREM) else "sitofp"
    ratio = f.binary("fdiv", f.cast(widening, a, "double"), f.cast(widening, b, "double"))
    whole = f.intrinsic("floor" if opcode in (ops.FLOORDIV, ops.FLOORMOD) else "trunc", ratio)
    if widening == "uitofp":
        result = f.resize(_as_integer(f, whole), "i32")
    else:
        result = f.freeze(f.cast("fptosi", whole, "i32"))
    if opcode in ops.REMAINDERS:
        result = f.binary("sub", a, f.binary("mul", result, b))
    is_zero = f.compare("eq", b, 0)
    if widening == "sitofp" and lanes.spreads.ranges[op.operands[1]].low < 0:
        overflows = f.binary("and", f.compare("eq", a, I32.lowest), f.compare("eq", b, -1))
        is_zero = f.binary("or", is_zero, overflows)
    return f.select(is_zero, a.like(0), result)


def _as_integer(f: Function, whole: Operand) -> Operand:
    shifted = f.binary("fadd", whole, whole.like(_MAGIC))
    return f.binary("sub", f.cast("bitcast", shifted, "i64"), _MAGIC_BITS)


def _truncated(lanes: Lanes, x: Operand) -> Operand:
    f = lanes.f
    result = f.variable(_as_integer(f, f.cast("fpext", f.intrinsic("trunc", x), "double")))
    is_large = f.compare("uge", f.intrinsic("fabs", x), 2.0**51)
    with f.when(lanes.any(lanes.among_active(lanes.to_bits(is_large))), rarely=True):
        f.store(result, arithmetic.emit(f, ops.FTOSI, [x], "i64"))
    return f.load("i64", result, x.width)


def _as_double(f: Function, x: Operand) -> Operand:
    """Each half converts exactly, so only their sum rounds."""
    high = f.cast("sitofp", f.resize(f.binary("lshr", x, 32), "i32"), "double")
    low = f.cast("uitofp", f.resize(x, "i32"), "double")
    return f.intrinsic("fma", high, high.like(2.0**32), low)

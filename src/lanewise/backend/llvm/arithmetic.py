"""Pure ops as LLVM instructions, on scalars and vectors alike.

The IR's ops are total and LLVM's are not, so each case that would be poison or a trap is filled in.
"""

from __future__ import annotations

from lanewise.backend.llvm.writer import Function, Operand, bits_of, literal
from lanewise.ir import ops
from lanewise.ir.ops import Opcode
from lanewise.ir.types import Type

_INSTRUCTIONS = (ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR)
_FLOAT_INSTRUCTIONS = (ops.FADD, ops.FSUB, ops.FMUL, ops.FDIV)
_PREDICATES = {
    ops.EQ: "eq",
    ops.LT: "slt",
    ops.ULT: "ult",
    ops.FEQ: "oeq",
    ops.FLT: "olt",
    ops.FLE: "ole",
}
_INTRINSICS = {
    **{op: op.name for op in (ops.UMIN, ops.UMAX, ops.FMA, ops.FABS, ops.SQRT, ops.COPYSIGN)},
    **{op: op.name for op in (ops.FLOOR, ops.CEIL, ops.RINT)},
    ops.FMINNUM: "minimumnum",
    ops.FMAXNUM: "maximumnum",
    ops.MIN: "smin",
    ops.MAX: "smax",
    ops.FTRUNC: "trunc",
    ops.POPCOUNT: "ctpop",
    ops.BREV: "bitreverse",
}
_CASTS = {
    **{op: op.name for op in (ops.SEXT, ops.ZEXT, ops.TRUNC, ops.BITCAST)},
    ops.SITOF: "sitofp",
    ops.UITOF: "uitofp",
}


def element_of(type: Type) -> str:
    """Addresses are plain integers."""
    return {"f32": "float", "f64": "double"}.get(type.name) or f"i{type.bits}"


def emit(f: Function, opcode: Opcode, operands: list[Operand], element: str = "") -> Operand:
    """`element` is the result's type, where the operands leave it open."""
    a, b = operands[0], operands[-1]
    if opcode in _INSTRUCTIONS or opcode in _FLOAT_INSTRUCTIONS:
        return f.binary(opcode.name, a, b)
    if opcode in _PREDICATES:
        return f.compare(_PREDICATES[opcode], a, b)
    if opcode in _INTRINSICS:
        return f.intrinsic(_INTRINSICS[opcode], *operands)
    if opcode in _CASTS:
        return f.cast(_CASTS[opcode], a, element)
    bits = bits_of(a.element)
    match opcode:
        case ops.COPY:
            return a
        case ops.OFFSET:
            return f.binary("add", a, b)
        case ops.SELECT:
            return f.select(*operands)
        case ops.NOT:
            return f.invert(a)
        case ops.FNEG:
            return f.value(a.element, f"fneg {a}", a.width)
        case ops.FCAST:
            return f.cast("fpext" if bits == 32 else "fptrunc", a, element)
        case ops.FROM_HALF:
            return f.cast("fpext", f.cast("bitcast", a, "half"), "float")
        case ops.TO_HALF:
            return f.cast("bitcast", f.cast("fptrunc", a, "half"), "i16")
        case ops.CLZ | ops.CTZ:
            return f.intrinsic("ctlz" if opcode is ops.CLZ else "cttz", a, literal("i1", 0))
        case ops.FMIN | ops.FMAX:
            better = f.compare("olt" if opcode is ops.FMIN else "ogt", b, a)
            return f.select(f.compare("uno", a, a), b, f.select(better, b, a))
        case ops.ASHR:
            return f.binary("ashr", a, f.intrinsic("umin", b, b.like(bits - 1)))
        case ops.SHL | ops.LSHR:
            return f.select(f.compare("ult", b, bits), f.binary(opcode.name, a, b), a.like(0))
        case ops.UDIV | ops.UREM:
            by_zero = f.compare("eq", b, 0)
            result = f.binary(opcode.name, a, f.select(by_zero, b.like(1), b))
            return f.select(by_zero, a.like(0), result)
        case ops.FLOORDIV | ops.FLOORMOD | ops.SDIV | ops.SREM:
            return _signed_division(f, opcode, a, b)
        case ops.FTOSI | ops.FTOUI:
            return _saturated(f, a, element, signed=opcode is ops.FTOSI)
    raise NotImplementedError(f"`{opcode}` should have been lowered")


def _signed_division(f: Function, opcode: Opcode, a: Operand, b: Operand) -> Operand:
    lowest = f.compare("eq", a, -(1 << bits_of(a.element) - 1))
    overflows = f.binary("and", lowest, f.compare("eq", b, -1))
    traps = f.binary("or", f.compare("eq", b, 0), overflows)
    b = f.select(traps, b.like(1), b)
    quotient = f.binary("sdiv", a, b)
    remainder = f.binary("sub", a, f.binary("mul", quotient, b))
    if opcode is ops.SDIV or opcode is ops.SREM:
        return f.select(traps, a.like(0), quotient) if opcode is ops.SDIV else remainder
    signs_differ = f.compare("slt", f.binary("xor", remainder, b), 0)
    rounded_up = f.binary("and", f.compare("ne", remainder, 0), signs_differ)
    if opcode is ops.FLOORMOD:
        return f.select(rounded_up, f.binary("add", remainder, b), remainder)
    return f.select(traps, a.like(0), f.binary("sub", quotient, f.resize(rounded_up, a.element)))


def _saturated(f: Function, x: Operand, element: str, signed: bool) -> Operand:
    """LLVM's saturating intrinsics are taken apart lane by lane on x86, and this is not."""
    past_highest = 1 << bits_of(element) - signed
    lowest = -past_highest if signed else 0
    result = f.freeze(f.cast("fptosi" if signed else "fptoui", x, element))
    result = f.select(f.compare("oge", x, past_highest), result.like(past_highest - 1), result)
    result = f.select(f.compare("ole", x, lowest), result.like(lowest), result)
    return f.select(f.compare("uno", x, x), result.like(0), result)

"""The element-wise functions of tile kernels, in core ops.

A pointer is held as its address, and a float below float32 as its bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from lanewise.errors import CompileError
from lanewise.ir import ops, tiles
from lanewise.ir.expression import Expr, apply, copysign, select
from lanewise.ir.narrow_floats import BF16, E4M3, E5M2, F16, Format
from lanewise.ir.rounding import TO_ODD, Side
from lanewise.ir.tiles import NARROW_FLOATS, Spelling
from lanewise.ir.types import BOOL, F32, F64, I8, I64, Type, integer
from lanewise.passes.tiles.lowering.library import call, high_product, library_function

_FORMATS = {"f16": F16, "bf16": BF16, "f8E4M3FN": E4M3, "f8E5M2": E5M2}


def held_as(type: Type) -> Type:
    is_bits = type.kind == "pointer" or type.name in NARROW_FLOATS
    return integer(type.bits) if is_bits else tiles.element(type)


def unsupported(what: str, near: Expr) -> CompileError:
    remedy = "Write this with other ops, or run the kernel on a GPU."
    return CompileError(f"{what} is not supported on the CPU", remedy, near.builder.location)


def _format(type: Type, near: Expr) -> Format:
    if type.name not in _FORMATS:
        raise unsupported(f"the type {type.name}", near)
    return _FORMATS[type.name]


def widened(x: Expr, type: Type) -> Expr:
    """The number that is held for a value of this type."""
    return _format(type, x).widen(x) if type.name in NARROW_FLOATS else x


def rounded(x: Expr, type: Type, mode: str = "rn") -> Expr:
    """How a float is held as a value of this type. As on GPUs, formats of 8 bits saturate."""
    is_narrow = type.name in NARROW_FLOATS
    if x.type is F64 and type.bits < 64:
        single = x.convert(ops.FCAST, F32)
        if is_narrow or mode != "rn":
            side = Side.of(x - single.convert(ops.FCAST, F64))
            single = side.stepped(single.bits(), TO_ODD if is_narrow else mode).as_float()
        x = single
    if not is_narrow:
        return x if x.type.bits == type.bits else x.convert(ops.FCAST, F64)
    format = _format(type, x)
    if type.bits == 8:
        x = select(abs(x) > format.largest, copysign(format.largest, x), x)
    return format.narrow(x, mode)


def _or_nan(opcode: ops.Opcode, a: Expr, b: Expr) -> Expr:
    return select(a.equals(a) & b.equals(b), apply(opcode, a, b), math.nan)


_ORDERED: tuple[Callable[[Expr, Expr], Expr], ...] = (
    lambda a, b: a.like(0, BOOL),
    Expr.equals,
    Expr.__gt__,
    Expr.__ge__,
    Expr.__lt__,
    Expr.__le__,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: a.equals(a) & b.equals(b),
)
"""The first predicates of `arith.cmpf`. The others, from the last, are their negations."""
_NEGATED = {8: 6, 9: 5, 10: 4, 11: 3, 12: 2, 13: 1, 14: 7, 15: 0}

OPCODES = {
    **tiles.CORE,
    **tiles.PARTIAL,
    "arith.addf": ops.FADD,
    "arith.subf": ops.FSUB,
    "arith.mulf": ops.FMUL,
    **dict.fromkeys(("arith.divf", "tt.precise_divf", "tt.approx_divf"), ops.FDIV),
    "arith.minnumf": ops.FMIN,
    "arith.maxnumf": ops.FMAX,
    "tt.precise_sqrt": ops.SQRT,
}
_FORMULAS: dict[str, Callable[..., Expr]] = {
    **{name: partial(apply, opcode) for name, opcode in OPCODES.items()},
    "math.absi": lambda x: apply(ops.MAX, x, 0 - x),
    "tt.mulhiui": high_product,
    "arith.remf": partial(call, "fmod"),
    "arith.minimumf": partial(_or_nan, ops.FMIN),
    "arith.maximumf": partial(_or_nan, ops.FMAX),
}


def compute(spelling: Spelling, operands: list[Expr], types: list[Type], result: Type) -> Expr:
    """`types` are those that the operands have in the tile kernel."""
    if on_bits := _on_bits(spelling.name, operands, types, result):
        return on_bits
    numbers = [widened(*pair) for pair in zip(operands, types, strict=True)]
    if tiles.CORE.get(spelling.name) not in tiles.ON_TRUTHS:
        one = 1 if spelling.name == "arith.uitofp" else -1
        numbers = [select(x, x.like(one, I8), 0) if x.type is BOOL else x for x in numbers]
    answer = _on_numbers(spelling, numbers, result)
    if result.kind == "float":
        toward_zero = spelling.text("rounding").startswith("0")
        return rounded(answer, result, "rz" if toward_zero else "rn")
    if result.bits == 1 and answer.type is not BOOL:
        return (answer & 1).equals(1)
    return answer.resized(held_as(result))


def _on_bits(name: str, operands: list[Expr], types: list[Type], result: Type) -> Expr | None:
    x, held = operands[0], held_as(result)
    match name:
        case tiles.WHERE:
            return select(*operands)
        case tiles.ADD_POINTER:
            step = operands[1]
            step = step.convert(ops.ZEXT, I64) if step.type is BOOL else step.resized(I64)
            return x + step * -(-tiles.pointee(types[0]).bits // 8)
        case "tt.bitcast" | "arith.bitcast" | "tt.int_to_ptr" | "tt.ptr_to_int":
            return x if x.type is held else x.convert(ops.BITCAST, held)
        case "arith.negf":
            return -x if held.kind == "float" else x ^ held.lowest
        case "math.absf":
            return abs(x) if held.kind == "float" else x & held.highest
    return None


def _on_numbers(spelling: Spelling, numbers: list[Expr], result: Type) -> Expr:
    name, x, held = spelling.name, numbers[0], held_as(result)
    match name:
        case "arith.cmpi":
            predicate, values = spelling.integer("predicate"), (n.value for n in numbers)
            return Expr(x.builder, tiles.compare(x.builder, predicate, *values))
        case "arith.cmpf" if spelling.integer("predicate") in _NEGATED:
            return ~_ORDERED[_NEGATED[spelling.integer("predicate")]](*numbers)
        case "arith.cmpf":
            return _ORDERED[spelling.integer("predicate")](*numbers)
        case "arith.extsi" | "arith.trunci" | "arith.extf" | "arith.truncf" | "tt.fp_to_fp":
            return x
        case "arith.extui":
            return x.convert(ops.ZEXT, held)
        case "arith.sitofp" | "arith.uitofp":
            opcode = ops.SITOF if name == "arith.sitofp" else ops.UITOF
            return x.convert(opcode, F64 if held is F64 else F32)
        case "arith.fptosi" | "arith.fptoui":
            opcode = ops.FTOSI if name == "arith.fptosi" else ops.FTOUI
            return x.convert(opcode, integer(max(held.bits, 32)))
        case "tt.clampf":
            clamped = apply(ops.FMIN, apply(ops.FMAX, x, numbers[1]), numbers[2])
            return select(x.equals(x), clamped, x) if spelling.integer("propagateNan") else clamped
    name = spelling.text("symbol", name)
    if formula := _FORMULAS.get(name) or library_function(name):
        return formula(*numbers)
    raise unsupported(f"Triton's op `{name}`", x)

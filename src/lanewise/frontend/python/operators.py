"""Python's arithmetic and comparisons."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend.python import promotion
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.formulas import complexes
from lanewise.frontend.python.promotion import BOOLEAN, INT64, UINT64
from lanewise.frontend.python.signatures import as_dtype
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Compound,
    Scalar,
    Static,
    Term,
    describe,
    integer,
    is_complex,
    number,
    number_type,
    parts_of,
    present,
)
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import FALSE, TRUE, Value, constant
from lanewise.ir.ops import Opcode

Binary = Callable[[Emitter, Scalar, Scalar], Scalar]

_LARGEST_UNROLLED_EXPONENT = 1 << 16
_MAX_JOINED_ITEMS = 1 << 16


def _operand(term: Term, symbol: str) -> Scalar:
    if isinstance(term, Scalar):
        return term
    remedy = "Loop over the elements." if isinstance(term, Array) else "Apply it to numbers."
    raise CompileError(f"`{symbol}` cannot be applied to {describe(term)}", remedy)


def _arithmetic(
    on_integers: Opcode, on_floats: Opcode, emit: Emitter, a: Scalar, b: Scalar
) -> Scalar:
    dtype = promotion.arithmetic(a.dtype, b.dtype)
    opcode = on_floats if dtype.kind == "f" else on_integers
    return Scalar(emit.value(opcode, emit.cast(a, dtype), emit.cast(b, dtype)), dtype)


def _bitwise(opcode: Opcode, emit: Emitter, a: Scalar, b: Scalar) -> Scalar:
    dtypes = [integer(operand, "an operand of a bitwise operator").dtype for operand in (a, b)]
    dtype = BOOLEAN if dtypes == [BOOLEAN, BOOLEAN] else promotion.arithmetic(*dtypes)
    return Scalar(emit.value(opcode, emit.cast(a, dtype), emit.cast(b, dtype)), dtype)


def _shift(signed: Opcode, unsigned: Opcode, emit: Emitter, a: Scalar, b: Scalar) -> Scalar:
    value, count = (emit.wide(integer(operand, "an operand of a shift")) for operand in (a, b))
    dtype = promotion.arithmetic(a.dtype)
    return Scalar(emit.value(unsigned if dtype == UINT64 else signed, value, count), dtype)


def _check_divisor(emit: Emitter, divisor: Value) -> None:
    if emit.debug:
        emit.trap_if(emit.is_zero(divisor), "ZeroDivisionError: division by zero")


def _divide(emit: Emitter, a: Scalar, b: Scalar) -> Scalar:
    dtype = promotion.floating(a.dtype, b.dtype)
    x, y = emit.cast(a, dtype), emit.cast(b, dtype)
    _check_divisor(emit, y)
    return Scalar(emit.value(ops.FDIV, x, y), dtype)


def _float_remainder(emit: Emitter, x: Value, y: Value) -> tuple[Value, Value]:
    """C's remainder, and whether it lies on the other side of zero from Python's."""
    remainder = emit.value(ops.MATH, x, y, attribute="fmod")
    signs_differ = emit.value(ops.XOR, emit.is_negative(remainder), emit.is_negative(y))
    return remainder, emit.value(ops.AND, signs_differ, emit.negation(emit.is_zero(remainder)))


def _float_modulo(emit: Emitter, x: Value, y: Value) -> Value:
    remainder, overshoots = _float_remainder(emit, x, y)
    adjusted = emit.select(overshoots, emit.value(ops.FADD, remainder, y), remainder)
    return emit.value(ops.COPYSIGN, adjusted, y)


def _float_floor_divide(emit: Emitter, x: Value, y: Value) -> Value:
    remainder, overshoots = _float_remainder(emit, x, y)
    one, half = constant(x.type, 1), constant(x.type, 0.5)
    near = emit.value(ops.FDIV, emit.value(ops.FSUB, x, remainder), y)
    near = emit.select(overshoots, emit.value(ops.FSUB, near, one), near)
    floor = emit.value(ops.FLOOR, near)
    fell_short = emit.value(ops.FLT, half, emit.value(ops.FSUB, near, floor))
    whole = emit.select(fell_short, emit.value(ops.FADD, floor, one), floor)
    quotient = emit.value(ops.FDIV, x, y)
    return emit.select(emit.is_zero(y), quotient, emit.value(ops.COPYSIGN, whole, quotient))


def _flooring(
    signed: Opcode,
    unsigned: Opcode,
    on_floats: Callable[[Emitter, Value, Value], Value],
    emit: Emitter,
    a: Scalar,
    b: Scalar,
) -> Scalar:
    dtype = promotion.arithmetic(a.dtype, b.dtype)
    x, y = emit.cast(a, dtype), emit.cast(b, dtype)
    _check_divisor(emit, y)
    if dtype.kind == "f":
        return Scalar(on_floats(emit, x, y), dtype)
    return Scalar(emit.value(unsigned if dtype == UINT64 else signed, x, y), dtype)


def _by_squaring(emit: Emitter, base: Value, exponent: Value) -> Value:
    """The exponent is read as unsigned."""
    times = partial(emit.value, ops.FMUL if base.type.kind == "float" else ops.MUL)
    one = constant(base.type, 1)
    if exponent.number is not None and 0 <= exponent.number <= _LARGEST_UNROLLED_EXPONENT:
        squares = [base]
        while exponent.number >> len(squares):
            squares.append(times(squares[-1], squares[-1]))
        factors = [square for bit, square in enumerate(squares) if exponent.number >> bit & 1]
        return reduce(times, factors) if factors else one
    initial = [one, base, exponent]
    with emit.inside(loop_region(initial)) as body:
        _, product, square, bits = body.arguments
        emit.effect(ops.BREAK_IF, emit.is_zero(bits), product, square, bits)
        is_even = emit.is_zero(emit.value(ops.AND, bits, i64(1)))
        product = emit.select(is_even, product, times(product, square))
        emit.effect(ops.YIELD, product, times(square, square), emit.value(ops.LSHR, bits, i64(1)))
    return emit.loop(i64(ops.FOREVER), initial, body)[0]


def _power(emit: Emitter, a: Scalar, b: Scalar) -> Scalar:
    dtype = promotion.power(a.dtype, b.dtype)
    base = emit.cast(a, dtype)
    if b.dtype.kind == "f":
        return Scalar(emit.value(ops.MATH, base, emit.cast(b, dtype), attribute="pow"), dtype)
    exponent = emit.wide(b)
    inverts = emit.is_negative(exponent) if b.dtype.kind == "i" else FALSE
    if inverts is FALSE:
        return Scalar(_by_squaring(emit, base, exponent), dtype)
    if emit.debug:
        divides_by_zero = emit.value(ops.AND, inverts, emit.is_zero(base))
        emit.trap_if(divides_by_zero, "ZeroDivisionError: zero to a negative power")
    magnitude = emit.select(inverts, emit.value(ops.SUB, i64(0), exponent), exponent)
    product = _by_squaring(emit, base, magnitude)
    if dtype.kind == "f":
        inverse = emit.value(ops.FDIV, constant(base.type, 1), product)
    else:
        is_unit = emit.value(ops.OR, *(emit.value(ops.EQ, base, i64(n)) for n in (1, -1)))
        # As in Numba, the lowest integer stands in for infinity.
        truncated = emit.select(emit.is_zero(base), i64(base.type.lowest), i64(0))
        inverse = emit.select(is_unit, product, truncated)
    return Scalar(emit.select(inverts, inverse, product), dtype)


_BINARY: dict[type[ast.operator], tuple[str, Binary]] = {
    ast.Add: ("+", partial(_arithmetic, ops.ADD, ops.FADD)),
    ast.Sub: ("-", partial(_arithmetic, ops.SUB, ops.FSUB)),
    ast.Mult: ("*", partial(_arithmetic, ops.MUL, ops.FMUL)),
    ast.Div: ("/", _divide),
    ast.FloorDiv: ("//", partial(_flooring, ops.FLOORDIV, ops.UDIV, _float_floor_divide)),
    ast.Mod: ("%", partial(_flooring, ops.FLOORMOD, ops.UREM, _float_modulo)),
    ast.Pow: ("**", _power),
    ast.LShift: ("<<", partial(_shift, ops.SHL, ops.SHL)),
    ast.RShift: (">>", partial(_shift, ops.ASHR, ops.LSHR)),
    ast.BitAnd: ("&", partial(_bitwise, ops.AND)),
    ast.BitOr: ("|", partial(_bitwise, ops.OR)),
    ast.BitXor: ("^", partial(_bitwise, ops.XOR)),
}


_ON_COMPLEX: dict[type[ast.operator], Callable[[complex, complex], complex]] = {
    ast.Add: complexes.add,
    ast.Sub: complexes.subtract,
    ast.Mult: complexes.multiply,
    ast.Div: complexes.divide,
    ast.Pow: complexes.power,
}


def _on_complex(emit: Emitter, operator: type[ast.operator], a: Term, b: Term) -> Term:
    is_whole_power = operator is ast.Pow and number_type(b).kind in "iu"
    dtype = promotion.complex_for(*map(number_type, [a] if is_whole_power else [a, b]))
    return emit.as_type(
        emit.inline(_ON_COMPLEX[operator], *(emit.as_type(x, dtype) for x in (a, b))), dtype
    )


def binary(emit: Emitter, operator: type[ast.operator], a: Term, b: Term) -> Term:
    if operator is ast.Add and isinstance(a, tuple) and isinstance(b, tuple):
        if len(a) + len(b) > _MAX_JOINED_ITEMS:
            problem = f"this makes a tuple of over {_MAX_JOINED_ITEMS:,} items"
            raise CompileError(problem, "Use a `cuda.local.array`.")
        return (*a, *b)
    if (is_complex(a) or is_complex(b)) and operator in _ON_COMPLEX:
        return _on_complex(emit, operator, a, b)
    return apply(emit, operator, a, b)


def apply(emit: Emitter, operator: type[ast.operator], a: Term, b: Term) -> Scalar:
    """Takes numbers only."""
    if operator not in _BINARY:
        raise CompileError("`@` is not supported", "Write the product as loops.")
    symbol, compute = _BINARY[operator]
    x, y = _operand(a, symbol), _operand(b, symbol)
    result = compute(emit, x, y)
    return emit.converted(result, promotion.rounded(result.dtype, x.dtype, y.dtype))


class Operand(NamedTuple):
    term: Term
    factors: tuple[Term, ...] = ()
    """Set where the source writes the operand as a product."""


def contracted(emit: Emitter, operator: type[ast.operator], a: Operand, b: Operand) -> Operand:
    """Like `binary`, but a sum or difference with a product of its own type rounds only once."""
    x, y = a.term, b.term
    if operator in (ast.Add, ast.Sub) and isinstance(x, Scalar) and isinstance(y, Scalar):
        dtype = promotion.arithmetic(x.dtype, y.dtype)
        for side, (product, factors, other) in enumerate([(x, a.factors, y), (y, b.factors, x)]):
            if factors and product.dtype == dtype and dtype.kind == "f":
                operands = [emit.cast(_operand(each, "*"), dtype) for each in (*factors, other)]
                if operator is ast.Sub:
                    negated = 0 if side else 2
                    operands[negated] = emit.value(ops.FNEG, operands[negated])
                return Operand(Scalar(emit.value(ops.FMA, *operands), dtype))
    return Operand(binary(emit, operator, x, y), (x, y) if operator is ast.Mult else ())


def unary(emit: Emitter, operator: type[ast.unaryop], term: Term) -> Term:
    if is_complex(term) and operator is not ast.Invert:
        return emit.inline(complexes.negative, term) if operator is ast.USub else term
    a = _operand(term, {ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"}[operator])
    dtype = promotion.rounded(promotion.arithmetic(a.dtype), a.dtype)
    if operator is ast.Invert and a.dtype == BOOLEAN:
        return Scalar(emit.negation(a.value), BOOLEAN)
    if operator is ast.Invert:
        bits = emit.wide(integer(a, "the operand of `~`"))
        return Scalar(emit.value(ops.XOR, bits, i64(-1)), dtype)
    value = emit.cast(a, dtype)
    return Scalar(value if operator is ast.UAdd else negative(emit, value), dtype)


def negative(emit: Emitter, value: Value) -> Value:
    if value.type.kind == "float":
        return emit.value(ops.FNEG, value)
    return emit.value(ops.SUB, constant(value.type, 0), value)


def _comparable(emit: Emitter, a: Scalar, b: Scalar) -> tuple[Value, Value, str]:
    """Both in one type, and its kind. No type holds both uint64 and int64: that is "mixed"."""
    if "f" in (a.dtype.kind, b.dtype.kind):
        dtype = promotion.floating(a.dtype, b.dtype)
    elif (dtype := promotion.common(a.dtype, b.dtype)).kind == "f":
        return emit.wide(a), emit.wide(b), "mixed"
    elif dtype == BOOLEAN:
        dtype = INT64
    return emit.cast(a, dtype), emit.cast(b, dtype), dtype.kind


def _less(emit: Emitter, a: Scalar, b: Scalar) -> Value:
    x, y, kind = _comparable(emit, a, b)
    less = emit.value({"f": ops.FLT, "i": ops.LT}.get(kind, ops.ULT), x, y)
    if kind != "mixed":
        return less
    if a.dtype.kind == "i":
        return emit.select(emit.is_negative(x), TRUE, less)
    return emit.select(emit.is_negative(y), FALSE, less)


def _at_most(emit: Emitter, a: Scalar, b: Scalar) -> Value:
    if "f" in (a.dtype.kind, b.dtype.kind):
        return emit.value(ops.FLE, *_comparable(emit, a, b)[:2])
    return emit.negation(_less(emit, b, a))


def _equal(emit: Emitter, a: Term, b: Term) -> Value:
    match a, b:
        case tuple() as first, tuple() as second:
            if len(first) != len(second):
                return FALSE
            each = [_equal(emit, *pair) for pair in zip(first, second, strict=True)]
            return emit.all(each) if each else TRUE
        case Static(str() as text), Static(str() as other):
            return TRUE if text == other else FALSE
        case _ if isinstance(a, Static) or isinstance(b, Static):
            return _identical(emit, a, b)
        case _ if is_complex(a) or is_complex(b):
            return _equal(emit, parts_of(a), parts_of(b))
        case Scalar(enum=type() as one), Scalar(enum=type() as another) if one is not another:
            if not (issubclass(one, int | float) and issubclass(another, int | float)):
                return FALSE
    if isinstance(a, Scalar) and isinstance(b, Scalar) and a.dtype == b.dtype == BOOLEAN:
        return emit.value(ops.EQ, a.value, b.value)
    left, right = _operand(a, "=="), _operand(b, "==")
    x, y, kind = _comparable(emit, left, right)
    equal = emit.value(ops.FEQ if kind == "f" else ops.EQ, x, y)
    if kind != "mixed":
        return equal
    return emit.select(emit.is_negative(x if left.dtype.kind == "i" else y), FALSE, equal)


def _identical(emit: Emitter, a: Term, b: Term) -> Value:
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Compound) and one.tag == "optional" and other == NONE:
            return emit.negation(emit.truth(one.parts[0]))
    match present(a), present(b):
        case Static(x), Static(y):
            dtypes = as_dtype(x), as_dtype(y)
            is_same_type = all(dtype is not None for dtype in dtypes) and dtypes[0] == dtypes[1]
            return TRUE if a == b or is_same_type else FALSE
        case Scalar() as x, Scalar() as y:
            are_alike = x.dtype == y.dtype and len({x.enum, y.enum} - {None}) < 2
            return _equal(emit, x, y) if are_alike else FALSE
        case tuple() as first, tuple() as second:
            return _equal(emit, first, second)
        case (Static(), _) | (_, Static()):
            return FALSE
    raise CompileError(
        f"`is` cannot compare {describe(a)} with {describe(b)}", "Use `is` with None, or use `==`."
    )


_ORDERINGS = {
    ast.Lt: ("<", _less, False),
    ast.LtE: ("<=", _at_most, False),
    ast.Gt: (">", _less, True),
    ast.GtE: (">=", _at_most, True),
}
_NEGATED = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is}


def _ordered(emit: Emitter, operator: type[ast.cmpop], a: Term, b: Term) -> Value:
    if isinstance(a, tuple) and isinstance(b, tuple):
        holds = _ordered(emit, operator, number(len(a)), number(len(b)))
        for pair in reversed(list(zip(a, b, strict=False))):
            holds = emit.select(_equal(emit, *pair), holds, _ordered(emit, operator, *pair))
        return holds
    symbol, test, is_swapped = _ORDERINGS[operator]
    x, y = _operand(a, symbol), _operand(b, symbol)
    return test(emit, y, x) if is_swapped else test(emit, x, y)


def compare(emit: Emitter, operator: type[ast.cmpop], a: Term, b: Term) -> Value:
    """Any comparison but `in`. The operands may be optional."""
    if operator in _NEGATED:
        return emit.negation(compare(emit, _NEGATED[operator], a, b))
    if operator is ast.Is or (operator is ast.Eq and NONE in (a, b)):
        return _identical(emit, a, b)
    if operator is ast.Eq:
        equal = _equal(emit, present(a), present(b))
        for side in (a, b):
            if present(side) is not side:
                equal = emit.select(_identical(emit, side, NONE), FALSE, equal)
        return equal
    return _ordered(emit, operator, present(a), present(b))

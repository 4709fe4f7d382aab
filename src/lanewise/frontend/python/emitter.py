"""The builder for one kernel, with the state that all its inlined functions share."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from typing import NamedTuple

from lanewise.errors import CompileError, Location
from lanewise.frontend.python.promotion import (
    BOOLEAN,
    FLOAT16,
    FLOAT64,
    INT64,
    DType,
    ir_type,
    part_of,
)
from lanewise.frontend.python.source import PythonFunction
from lanewise.frontend.python.terms import (
    Array,
    Compound,
    Scalar,
    Static,
    Term,
    complex_of,
    describe,
    parts_of,
    scalar,
)
from lanewise.ir import ops, rounding
from lanewise.ir.builder import Builder
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import FALSE, TRUE, Value, constant
from lanewise.ir.ops import Allocation
from lanewise.ir.types import BOOL, F32, I16, I64, Type


class CallSite(NamedTuple):
    caller: Hashable
    node: ast.Call
    receiver: str | None
    """The variable that the result is assigned to."""


def i64(number: int) -> Value:
    return constant(I64, number)


class Emitter(Builder):
    inline: Callable[..., Term]
    """Calls one of the `formulas` on terms."""

    def __init__(self, location: Location, warp_size: int, debug: bool, check: bool) -> None:
        super().__init__(location=location)
        self.warp_size = warp_size
        self.debug = debug
        """Whether a division by zero faults. Correct kernels may divide so: `check` allows it."""
        self.check = check
        self.raises = debug or check
        """Whether `assert` and `raise` act."""
        self.grid_arrivals: Term | None = None
        """The count that a barrier for the whole grid keeps."""
        self.expressions = 0
        """How many have been translated."""
        self.calls: tuple[CallSite, ...] = ()
        """The calls being translated, outermost first."""
        self.loop_forms: dict[Hashable, dict[str, Term]] = {}
        """What each loop carried when it was last translated."""
        self.allocations: dict[Hashable, Allocation] = {}
        self.recursions: dict[Hashable, Callable[[dict[str, Term]], Term]] = {}
        """How to call each function that is being translated as one that calls itself."""
        self.wrapped: dict[Hashable, PythonFunction] = {}
        """The plain functions that have been called, so that each is parsed once."""

    def located(self, error: CompileError) -> CompileError:
        """Errors are raised without a position, and take that of the op being built."""
        return CompileError(error.problem, error.remedy, error.location or self.location)

    def allocate(
        self, key: Hashable, space: Type, name: str, size: int | None, data: bytes | None = None
    ) -> Value:
        """A pointer to the bytes that belong to the key."""
        fresh = Allocation(len(self.allocations), name, size, data)
        return self.value(ops.ALLOC, type=space, attribute=self.allocations.setdefault(key, fresh))

    def cast(self, scalar: Scalar, to: DType) -> Value:
        if to == BOOLEAN:
            return self.truth(scalar)
        if to == FLOAT16 and scalar.dtype != FLOAT16:
            return self.value(ops.FROM_HALF, self.half_bits(scalar), type=F32)
        value, source, target = scalar.value, scalar.value.type, ir_type(to)
        if source is target:
            return value
        if source.kind == "float":
            opcode = {"f": ops.FCAST, "i": ops.FTOSI, "u": ops.FTOUI}[to.kind]
        elif target.kind == "float":
            opcode = ops.SITOF if scalar.dtype.kind == "i" else ops.UITOF
            if source is BOOL:
                return self.value(ops.SELECT, value, constant(target, 1), constant(target, 0))
        elif target.bits < source.bits:
            opcode = ops.TRUNC
        else:
            opcode = ops.SEXT if scalar.dtype.kind == "i" else ops.ZEXT
        return self.value(opcode, value, type=target)

    def converted(self, scalar: Scalar, to: DType) -> Scalar:
        return Scalar(self.cast(scalar, to), to)

    def half_bits(self, scalar: Scalar) -> Value:
        if scalar.value.type is F32:
            return self.value(ops.TO_HALF, scalar.value, type=I16)
        single = rounding.to_single(Expr(self, self.cast(scalar, FLOAT64)))
        return single.rounded(rounding.TO_ODD).convert(ops.TO_HALF, I16).value

    def as_type(self, number: Term, to: DType) -> Term:
        """Like `converted`, for complex numbers too."""
        if to.kind == "c":
            return complex_of(*(self.converted(part, part_of(to)) for part in parts_of(number)))
        if to == BOOLEAN:
            return Scalar(self.truth(number), to)
        return self.converted(scalar(number, f"what becomes {to}"), to)

    def wide(self, scalar: Scalar) -> Value:
        return self.cast(scalar, INT64)

    def truth(self, term: Term) -> Value:
        match term:
            case Scalar(value):
                return value if value.type is BOOL else self.negation(self.is_zero(value))
            case Compound("complex", parts):
                return self.value(ops.OR, *map(self.truth, parts))
            case tuple():
                return TRUE if term else FALSE
            case Static(str() | None as known):
                return TRUE if known else FALSE
        remedy = "Test one element, or `.size`." if isinstance(term, Array) else "Test a number."
        raise CompileError(f"{describe(term)} is neither true nor false", remedy)

    def negation(self, condition: Value) -> Value:
        return self.value(ops.NOT, condition)

    def is_zero(self, value: Value) -> Value:
        equals = ops.FEQ if value.type.kind == "float" else ops.EQ
        return self.value(equals, value, constant(value.type, 0))

    def is_negative(self, value: Value) -> Value:
        less = ops.FLT if value.type.kind == "float" else ops.LT
        return self.value(less, value, constant(value.type, 0))

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        if condition.number is not None:
            return then if condition.number else otherwise
        return self.value(ops.SELECT, condition, then, otherwise)

    def trap_if(self, condition: Value, message: str) -> None:
        if condition is not FALSE:
            with self.when(condition):
                self.effect(ops.TRAP, attribute=message)

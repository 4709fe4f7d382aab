"""Sums, extremes and their kin over an array or a sequence, in order and within one thread."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python import arrays, operators, promotion, sequences
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.formulas import statistics
from lanewise.frontend.python.intrinsics import intrinsic
from lanewise.frontend.python.promotion import BOOLEAN, FLOAT64, INT64
from lanewise.frontend.python.terms import Array, Compound, Scalar, Term, boolean, number, scalar
from lanewise.ir import ops
from lanewise.ir.builder import loop_region
from lanewise.ir.nodes import Value
from lanewise.ir.ops import Opcode

Step = Callable[[Scalar, Scalar], Scalar]

LEAST = {"b": ops.AND, "i": ops.MIN, "u": ops.UMIN, "f": ops.FMIN}
GREATEST = {"b": ops.OR, "i": ops.MAX, "u": ops.UMAX, "f": ops.FMAX}

_ZERO = number(0)
_ITEM = "an item of a reduction"


def _fold(emit: Emitter, sequence: Term, initial: Scalar, step: Step) -> Scalar:
    """The total has the type of the first step's result."""
    if isinstance(sequence, tuple):
        return reduce(step, (scalar(item, _ITEM) for item in sequence), initial)
    length, item = sequences.iterate(emit, sequence)
    with emit.inside(loop_region([])) as trial:
        initial_type = step(initial, scalar(item(trial.arguments[0]), _ITEM)).dtype
    initial = emit.converted(initial, initial_type)
    with emit.inside(loop_region([initial.value])) as body:
        position, so_far = body.arguments
        total = step(Scalar(so_far, initial.dtype), scalar(item(position), _ITEM))
        emit.effect(ops.YIELD, emit.cast(total, initial.dtype))
    return Scalar(emit.loop(length, [initial.value], body)[0], initial.dtype)


def _flat(array: Array) -> Term:
    return Compound("flat", (array,))


@intrinsic("sum", sum)
def _sum(emit: Emitter, iterable: Term, start: Scalar = _ZERO) -> Term:
    return _fold(emit, iterable, start, partial(operators.apply, emit, ast.Add))


def _accumulate(operator: type[ast.operator], start: int, emit: Emitter, self: Array) -> Scalar:
    initial = number(start, promotion.arithmetic(self.dtype))
    return _fold(emit, _flat(self), initial, partial(operators.apply, emit, operator))


intrinsic("array.sum", np.sum)(partial(_accumulate, ast.Add, 0))
intrinsic("array.prod", np.prod)(partial(_accumulate, ast.Mult, 1))


@intrinsic("array.mean", np.mean)
def _mean(emit: Emitter, self: Array) -> Term:
    zero = number(0, self.dtype if self.dtype.kind == "f" else FLOAT64)
    total = _fold(emit, _flat(self), zero, partial(operators.apply, emit, ast.Add))
    return operators.apply(emit, ast.Div, total, Scalar(arrays.size(emit, self), INT64))


def _truth_of(opcode: Opcode, emit: Emitter, iterable: Term) -> Term:
    def step(so_far: Scalar, item: Scalar) -> Scalar:
        return boolean(emit.value(opcode, so_far.value, emit.truth(item)))

    sequence = _flat(iterable) if isinstance(iterable, Array) else iterable
    return _fold(emit, sequence, number(opcode is ops.AND, BOOLEAN), step)


intrinsic("array.any", any, np.any)(partial(_truth_of, ops.OR))
intrinsic("array.all", all, np.all)(partial(_truth_of, ops.AND))


def contains(emit: Emitter, item: Term, choices: Term) -> Value:
    if isinstance(choices, tuple):
        each = (operators.compare(emit, ast.Eq, item, choice) for choice in choices)
        return reduce(partial(emit.value, ops.OR), each, number(False, BOOLEAN).value)

    def step(found: Scalar, choice: Scalar) -> Scalar:
        matches = operators.compare(emit, ast.Eq, item, choice)
        return boolean(emit.value(ops.OR, found.value, matches))

    sequence = _flat(choices) if isinstance(choices, Array) else choices
    return _fold(emit, sequence, number(False, BOOLEAN), step).value


def extreme(opcodes: dict[str, Opcode], emit: Emitter, a: Scalar, b: Scalar) -> Scalar:
    """Passes over a NaN."""
    dtype = promotion.common(a.dtype, b.dtype)
    return Scalar(emit.value(opcodes[dtype.kind], emit.cast(a, dtype), emit.cast(b, dtype)), dtype)


def extreme_or_nan(opcodes: dict[str, Opcode], emit: Emitter, a: Scalar, b: Scalar) -> Scalar:
    dtype = promotion.common(a.dtype, b.dtype)
    if dtype.kind != "f":
        return extreme(opcodes, emit, a, b)
    x, y = emit.cast(a, dtype), emit.cast(b, dtype)
    is_better = emit.value(ops.FLT, *((x, y) if opcodes is GREATEST else (y, x)))
    return Scalar(emit.select(emit.value(ops.FEQ, y, y), emit.select(is_better, y, x), y), dtype)


def _best(emit: Emitter, sequence: Term, better: Step) -> Term:
    if isinstance(sequence, tuple):
        if not sequence:
            raise CompileError("an empty tuple has no `min` or `max`", "Give it an item.")
        return _fold(emit, sequence[1:], scalar(sequence[0], _ITEM), better)
    length, item = sequences.iterate(emit, sequence)
    problem = "ValueError: an empty sequence has no `min` or `max`"
    emit.trap_if(emit.value(ops.LT, length, i64(1)), problem)
    return _fold(emit, sequence, scalar(item(i64(0)), _ITEM), better)


def _of_arguments(opcodes: dict[str, Opcode], emit: Emitter, first: Term, *others: Scalar) -> Term:
    return _best(emit, (first, *others) if others else first, partial(extreme, opcodes, emit))


def _of_array(
    better: Callable[..., Scalar], opcodes: dict[str, Opcode], emit: Emitter, self: Array
) -> Term:
    return _best(emit, _flat(self), partial(better, opcodes, emit))


intrinsic("min", min)(partial(_of_arguments, LEAST))
intrinsic("max", max)(partial(_of_arguments, GREATEST))
intrinsic("array.min", np.min, np.amin)(partial(_of_array, extreme_or_nan, LEAST))
intrinsic("array.max", np.max, np.amax)(partial(_of_array, extreme_or_nan, GREATEST))
intrinsic("np.nanmin", np.nanmin)(partial(_of_array, extreme, LEAST))
intrinsic("np.nanmax", np.nanmax)(partial(_of_array, extreme, GREATEST))


def _by_formula(formula: Callable[..., object], emit: Emitter, self: Array) -> Term:
    return emit.inline(formula, self)


for _name in "var", "std", "count_nonzero", "nansum", "nanprod", "nanmean":
    intrinsic(f"array.{_name}", getattr(np, _name))(
        partial(_by_formula, getattr(statistics, _name))
    )

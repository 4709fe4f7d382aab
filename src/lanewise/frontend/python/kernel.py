"""Translates a whole kernel."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lanewise.errors import CompileError, Dim3
from lanewise.frontend.python.arrays import from_stored
from lanewise.frontend.python.calls import Recurs, Translator, parameters, with_defaults
from lanewise.frontend.python.carriers import Carrier
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.intrinsics import bind
from lanewise.frontend.python.promotion import FLOAT16, ir_type
from lanewise.frontend.python.raising import end_threads
from lanewise.frontend.python.scope import Scope
from lanewise.frontend.python.source import PythonFunction
from lanewise.frontend.python.terms import NONE, Array, Compound, Scalar, Static, Term, axis_names
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Value
from lanewise.ir.signature import Argument, ArrayArgument, ScalarArgument, TupleArgument
from lanewise.ir.types import GLOBAL, I16, I64, Type


def translate(
    function: PythonFunction,
    arguments: Sequence[Argument],
    *,
    block: Dim3,
    warp_size: int,
    debug: bool,
    check: bool = False,
    syncs_grid: bool = False,
) -> Kernel:
    """The IR of a kernel for arguments of these types. Those left out take their defaults.

    With `syncs_grid`, the last is one more than the function has: an array of one int64 zero.
    """
    name, signature = function.py_func.__name__, parameters(function)
    emit, positions = Emitter(function.location, warp_size, debug, check), itertools.count()
    own = arguments[:-1] if syncs_grid else arguments
    try:
        given = {
            parameter: _receive(emit, positions, argument, parameter)
            for parameter, argument in bind(name, signature, list(own), {}).items()
        }
        if syncs_grid:
            emit.grid_arrivals = _receive(emit, positions, arguments[-1], "the grid's arrivals")
        variables = with_defaults(emit, signature, given)
        translator = Translator(emit, Scope(function, function.definition, variables, caller=None))
        emit.inline = lambda formula, *terms: translator.call(Static(formula), list(terms), {})
        translator.run()
    except Recurs:
        remedy = "Move the recursion into a device function."
        raise CompileError("a kernel cannot call itself", remedy, emit.location) from None
    except CompileError as error:
        raise emit.located(error) from None
    except RecursionError:
        raise CompileError(
            "this is nested too deeply",
            "Split the expression, or replace a long chain of branches with a table.",
            emit.location,
        ) from None
    emit.effect(ops.YIELD)
    end_threads(emit.region)
    return Kernel(name, emit.region, block, warp_size)


def _receive(
    emit: Emitter, positions: Iterator[int], argument: Argument | tuple[Argument, ...], name: str
) -> Term:
    def parameter(of: Type, label: str) -> Value:
        return emit.value(ops.PARAM, type=of, attribute=ops.Parameter(next(positions), label))

    match argument:
        case ScalarArgument(dtype) if dtype == FLOAT16:
            return from_stored(emit, parameter(I16, name), dtype)
        case ScalarArgument(dtype):
            return Scalar(parameter(ir_type(dtype), name), dtype)
        case ArrayArgument(dtype, ndim):
            pointer = parameter(GLOBAL, name)
            shape, strides = (
                tuple(parameter(I64, f"{name}.{field}[{axis}]") for axis in range(ndim))
                for field in ("shape", "strides")
            )
            return Array(pointer, dtype, shape, strides, axis_names(name, ndim))
        case TupleArgument(items, type() as kind) if issubclass(kind, Carrier):
            parts = tuple(_receive(emit, positions, item, name) for item in items)
            if isinstance(parts[0], Scalar) and kind.enum:
                return replace(parts[0], enum=kind.enum)
            return Compound("complex", parts) if len(parts) == 2 else parts[0]
        case TupleArgument(items) | tuple(items):
            terms = [_receive(emit, positions, x, f"{name}[{i}]") for i, x in enumerate(items)]
            named = getattr(argument, "named", None)
            return named(*terms) if named else tuple(terms)
    return NONE

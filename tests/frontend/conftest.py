"""Runs Python kernels through the front end, the verifier and the interpreter."""

import numpy as np
import pytest

from lanewise.frontend.python import PythonFunction, translate
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import (
    ArrayArgument,
    NoneArgument,
    ScalarArgument,
    TupleArgument,
    parameters_of,
)
from lanewise.ir.verifier import verify


def _type_of(argument):
    if argument is None:
        return NoneArgument()
    if isinstance(argument, tuple):
        return TupleArgument(tuple(map(_type_of, argument)))
    if isinstance(argument, np.ndarray):
        return ArrayArgument(argument.dtype, argument.ndim)
    return ScalarArgument(np.asarray(argument).dtype)


def _dim3(extents):
    return (*np.atleast_1d(extents).tolist(), 1, 1)[:3]


def _translated(function, *arguments, block=1, warp_size=32, debug=False):
    if not isinstance(function, PythonFunction):
        function = PythonFunction(function)
    types = [_type_of(argument) for argument in arguments]
    kernel = translate(function, types, block=_dim3(block), warp_size=warp_size, debug=debug)
    verify(kernel)
    return kernel


@pytest.fixture
def translated():
    """Gives a function's verified IR for some arguments."""
    return _translated


@pytest.fixture
def run():
    """Launches a function. The options are `warp_size`, `debug` and `shared_bytes`."""

    def launch(function, grid, block, *arguments, shared_bytes=0, **options):
        kernel = _translated(function, *arguments, block=block, **options)
        interpret(kernel, _dim3(grid), parameters_of(arguments), shared_bytes)

    return launch

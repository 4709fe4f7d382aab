"""Runs Python kernels on the interpreter, from verified and unoptimized IR, and as native code."""

import numpy as np
import pytest

import lanewise
from lanewise.frontend.python import PythonFunction, translate
from lanewise.frontend.python.carriers import carried
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import parameters_of
from lanewise.ir.verifier import verify
from lanewise.runtime.arguments import plain, type_of


def _dim3(extents):
    return (*np.atleast_1d(extents).tolist(), 1, 1)[:3]


def _translated(function, *arguments, block=1, warp_size=32, debug=False):
    if not isinstance(function, PythonFunction):
        function = PythonFunction(function)
    types = [type_of(carried(plain(given, ""), given)) for given in arguments]
    kernel = translate(function, types, block=_dim3(block), warp_size=warp_size, debug=debug)
    verify(kernel)
    return kernel


@pytest.fixture
def translated():
    """Gives a function's verified IR for some arguments."""
    return _translated


def _interpreted(function, grid, block, *arguments, shared_bytes=0, **options):
    kernel = _translated(function, *arguments, block=block, **options)
    interpret(kernel, _dim3(grid), parameters_of(plain(arguments, "")), shared_bytes)


def _native(function, grid, block, *arguments, shared_bytes=0, warp_size=32, debug=False):
    with lanewise.options(warp_size=warp_size):
        lanewise.cuda.jit(function, debug=debug)[grid, block, 0, shared_bytes](*arguments)


@pytest.fixture(params=[_interpreted, _native], ids=["interpreted", "native"])
def run(request):
    """Launches a function. The options are `warp_size`, `debug` and `shared_bytes`."""
    return request.param

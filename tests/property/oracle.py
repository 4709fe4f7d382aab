"""What the interpreter makes of a generated kernel's unoptimized IR."""

import linecache
import math
import os

import numpy as np
import pytest

from lanewise import KernelError, cuda, types, warp
from lanewise.frontend.python import PythonFunction, translate
from lanewise.ir.interpreter import interpret
from lanewise.ir.interpreter.scheduler import DEADLOCK
from lanewise.ir.signature import parameters_of
from lanewise.runtime.arguments import type_of


def seeds(quick):
    """`PROPERTY_SEEDS=first:end` asks for a long run."""
    first, end = os.environ.get("PROPERTY_SEEDS", f"0:{quick}").split(":")
    return range(int(first), int(end))


def defined(source, name):
    """The function of that name, with Numba's names at hand."""
    file, namespace = f"<{name} {hash(source)}>", {"cuda": cuda, "warp": warp, "math": math}
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    namespace |= {name: getattr(types, name) for name in types.__all__}
    exec(compile(source, file, "exec"), namespace)
    return namespace[name]


def unoptimized(case, warp_size):
    types, block = list(map(type_of, case.arguments())), (*case.block, 1, 1)[:3]
    function = PythonFunction(case.function)
    return translate(function, types, block=block, warp_size=warp_size, debug=False)


def expected(case, warp_size):
    """The arguments after a launch, or None if it faults. Skips a kernel with invalid masks."""
    arguments = case.arguments()
    try:
        interpret(unoptimized(case, warp_size), (case.grid, 1, 1), parameters_of(arguments))
    except KernelError as error:
        if DEADLOCK in error.problem:
            pytest.skip("a mask names lanes that never come")
        return None
    return arguments


def assert_same(case, actual, wanted):
    for position, pair in enumerate(zip(actual, wanted, strict=True)):
        message = f"argument {position}, grid {case.grid}, block {case.block}, of\n{case.source}"
        np.testing.assert_array_equal(*pair, message)

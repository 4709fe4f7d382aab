"""Makes a test of a kernel whose lines are marked with the remarks that they should get.

A comment `# +kind` asks for a fix of that kind at its line, `# -kind` for none, and `# !kind` for a
remark that something still costs. Every kernel must also do what the interpreter does.
"""

import functools
import inspect
import re

import numpy as np

from lanewise import cuda
from lanewise.ir.interpreter import interpret
from lanewise.ir.signature import parameters_of
from lanewise.runtime.cpu.launcher import key_of
from lanewise.runtime.variants import Setting, specialize

GRID, BLOCK = 2, 64


def arguments():
    x = (np.arange(400, dtype=np.float32) * 37) % 101
    return x, np.zeros(GRID * BLOCK * 2, np.float32), np.zeros(8, np.int32), np.int64(5)


def marked(function=None, target="cpu"):
    """The kernel takes `x, out, counts, n`."""
    if function is None:
        return functools.partial(marked, target=target)

    def test():
        kernel, actual, wanted = cuda.jit(function), arguments(), arguments()
        setting = Setting((BLOCK, 1, 1), (65535,) * 3, 32, False, target)
        variant = specialize(setting, actual, key_of(actual))
        optimized = kernel.optimized(variant, kernel.accept(actual))
        remarks = {(r.line, r.kind, r.fixed) for r in optimized.remarks}
        lines, first = inspect.getsourcelines(function)
        for number, line in enumerate(lines, first):
            for sign, kind in re.findall(r" ([-+!])([a-z-]+)", line.partition("#")[2]):
                assert ((number, kind, sign != "!") in remarks) == (sign != "-"), line

        if target == "cpu":
            kernel[GRID, BLOCK](*actual)
        else:
            interpret(optimized, (GRID, 1, 1), parameters_of(actual))
        interpret(kernel.translate_for(variant), (GRID, 1, 1), parameters_of(wanted))
        for pair in zip(actual, wanted, strict=True):
            np.testing.assert_array_equal(*pair)

    return test


for_gpu = marked(target="sm_90")

"""Ways to build small kernels and to say what they should give."""

import math
import operator
import textwrap

import numpy as np

from lanewise import cuda, types, warp

NAMES = {"cuda": cuda, "math": math, "np": np, "operator": operator, "types": types, "warp": warp}


def defined(source, **names):
    """The function `kernel` that a text defines."""
    text, namespace = textwrap.dedent(source), NAMES | names
    exec(text, namespace)
    return cuda.jit(namespace["kernel"])


def per_thread(run, function, threads=12, dtype=np.int64, **options):
    """What a function of the thread's number gives in each thread of one block."""

    def kernel(out):
        out[cuda.threadIdx.x] = function(cuda.grid(1))

    out = np.zeros(threads, dtype)
    run(kernel, 1, threads, out, **options)
    return out.tolist()


def assert_like_python(run, function, *arguments):
    """One thread leaves in the arrays what Python leaves in copies of them."""
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    function(*copies)
    run(function, 1, 1, *arguments)
    for given, expected in zip(arguments, copies, strict=True):
        np.testing.assert_array_equal(given, expected)


def values_of(run, expressions, dtype, **arguments):
    """Evaluates the expressions in one kernel, whose parameters have the keywords' names."""
    lines = "".join(f"    out[{n}] = {text}\n" for n, text in enumerate(expressions))
    kernel = defined(f"def kernel(out, {', '.join(arguments)}):\n{lines}")
    out = np.zeros(len(expressions), dtype)
    run(kernel, 1, 1, out, *arguments.values())
    return dict(zip(expressions, out.tolist(), strict=True))

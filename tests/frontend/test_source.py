"""Finding the text of a function, however it was saved or made."""

import runpy

import numpy as np
import pytest

from lanewise.errors import CompileError
from lanewise.frontend.python import PythonFunction
from tests.frontend.support import per_thread

TEXT = '''\
def unchanged(function):
    return function
if True:
    @unchanged
    def function(n):
        """Café.
Not indented."""
        größe = n + \\
  1
# Not indented either.
        if n % 2:
            größe = (größe *
10)
        return größe
'''

SAVED = {
    "plain": TEXT.encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "tabs": TEXT.replace("    ", "\t").encode(),
    "latin-1": f"# -*- coding: latin-1 -*-\n{TEXT}".encode("latin-1"),
    "form feed": f"\f\n# \f\u2028\n{TEXT}".encode(),
    "no last newline": TEXT.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_way_a_file_is_saved_changes_nothing(run, tmp_path, form):
    path = tmp_path / "kernels.py"
    path.write_bytes(SAVED[form])
    assert per_thread(run, runpy.run_path(str(path))["function"], 4) == [1, 20, 3, 40]


def test_lambdas_that_share_a_line(run):
    double, shifter = lambda n: 2 * n, lambda by: lambda n: n + by
    shift = shifter(10)
    assert per_thread(run, lambda n: shift(double(n)), 3) == [10, 12, 14]


def test_editing_the_file_does_not_change_a_decorated_function(run, tmp_path):
    path = tmp_path / "kernels.py"
    path.write_text("def function(n):\n    return n + 1\n")
    function = PythonFunction(runpy.run_path(str(path))["function"])
    path.write_text("def function(n):\n    return n + 1000\n")
    assert per_thread(run, function, 2) == [1, 2]


def test_exec_finds_the_text_that_made_the_function(run):
    def made(step):
        template = "def helper(n): return n + STEP\ndef function(n): return helper(n) * STEP"
        text, namespace = template.replace("STEP", str(step)), {}
        exec(text, namespace)
        return PythonFunction(namespace["function"])

    first, second = made(1), made(2)
    assert per_thread(run, lambda n: 10 * first(n) + second(n), 2) == [14, 26]


def test_a_function_whose_text_is_gone_is_a_compile_error(run):
    namespace = {}
    exec(compile(" ".join(["def", "kernel(out):", "out[0] = 12345"]), "gone.py", "exec"), namespace)
    with pytest.raises(CompileError, match="cannot find the source of `kernel`"):
        run(namespace["kernel"], 1, 1, np.zeros(1))

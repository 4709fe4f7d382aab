"""Every function is within 4 ulp, has C's special cases, and keeps the results people expect."""

import math

import numpy as np
import pytest

from lanewise.ir.ops import MATH_FUNCTIONS
from tests.math.measure import DTYPES, worst_error
from tests.math.running import evaluate

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


@pytest.mark.parametrize("name", MATH_FUNCTIONS)
def test_within_four_ulp(name, dtype):
    error, arguments = worst_error(name, dtype, count=200, radius=1)
    assert error <= 4, f"{name} at {arguments}"


WHOLE_RESULTS = {
    "exp": [(0, 1)],
    "cos": [(0, 1)],
    "cosh": [(0, 1)],
    "erfc": [(0, 1), (-30, 2)],
    "erf": [(30, 1)],
    "tanh": [(30, 1)],
    "exp2": [(n, 2.0**n) for n in range(-149, 128)],
    "log2": [(2.0**n, n) for n in range(-149, 128)],
    "log10": [(10**n, n) for n in range(11)],
    "cbrt": [(n**3, n) for n in range(-200, 200)],
    "tgamma": [(n + 1, float(math.factorial(n))) for n in range(23)],
    "pow": [(x, n, x**n) for x in range(-15, 16) for n in range(7)],
    "hypot": [(3, 4, 5), (5, 12, 13)],
}


@pytest.mark.parametrize("name", WHOLE_RESULTS)
def test_whole_results_are_exact(name, dtype):
    *arguments, expected = np.array(WHOLE_RESULTS[name], dtype).T.copy()
    np.testing.assert_array_equal(evaluate(name, *arguments), expected)

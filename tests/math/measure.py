"""Prints each function's worst error in ulp: `python -m tests.math.measure [POINTS]`."""

import sys

import numpy as np

from lanewise.ir.ops import MATH_FUNCTIONS
from tests.math.points import hard_arguments, random_arguments, special_values
from tests.math.reference import ulp_errors
from tests.math.running import evaluate

DTYPES = (np.float32, np.float64)


def worst_error(name, dtype, count, radius):
    """The largest error over random, special and hard arguments, and where it occurs."""
    arity = MATH_FUNCTIONS[name]
    groups = [
        random_arguments(name, dtype, count),
        [grid.ravel() for grid in np.meshgrid(*[special_values(dtype)] * arity)],
    ]
    if arity == 1:
        groups.append([hard_arguments(name, dtype, radius)])
    arguments = [np.concatenate(column) for column in zip(*groups, strict=True)]
    errors = ulp_errors(name, evaluate(name, *arguments), *arguments)
    return errors.max(), [argument[errors.argmax()] for argument in arguments]


def main(count=100_000):
    print("| Function | float32 | float64 |\n| --- | --- | --- |")
    for name in MATH_FUNCTIONS:
        single, double = (worst_error(name, dtype, count, radius=20)[0] for dtype in DTYPES)
        print(f"| `{name}` | {single:.2f} | {double:.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

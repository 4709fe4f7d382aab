"""`expand_math` leaves valid IR with the same meaning, wherever the op stands."""

import numpy as np
import pytest

from lanewise.backend.math import expand_math
from lanewise.ir import ops
from lanewise.ir.interpreter import interpret
from lanewise.ir.text import parse, to_text
from lanewise.ir.verifier import verify

NESTED = """
kernel 'nested' block=(1, 1, 1) warp_size=32 max_grid=(1, 1, 1) {
  %out:global = param [(0, 'out', None, None, True)]
  %last:f64 = loop 3:i64, 0.5:f64 { %n:i64, %x:f64
    %first:i1 = eq %n, 0:i64
    %y:f64 = if %first {
      %power:f64 = math %x, -60.0:f64 ['pow']
      yield %power
    } else {
      %sine:f64 = math %x ['sin']
      yield %sine
    }
    yield %y
  }
  store %out, %last
  yield
}
"""

ON_CONSTANTS = """
kernel 'constants' block=(1, 1, 1) warp_size=32 max_grid=(1, 1, 1) {{
  %out:global = param [(0, 'out', None, None, True)]
  %y:f64 = math {operands} ['{name}']
  store %out, %y
  yield
}}
"""


def result_of(kernel):
    out = np.zeros(1)
    interpret(kernel, (1, 1, 1), [out])
    return out[0]


def assert_expands(kernel):
    expected = result_of(kernel)
    expand_math(kernel)
    verify(kernel)
    assert all(op.opcode is not ops.MATH for op in kernel.body.walk())
    np.testing.assert_allclose(result_of(parse(to_text(kernel))), expected, rtol=1e-15)


def test_expands_in_nested_regions():
    assert_expands(parse(NESTED))


@pytest.mark.parametrize("number", ["0.75", "nan"])
@pytest.mark.parametrize("name", ops.MATH_FUNCTIONS)
def test_expands_on_constants(name, number):
    operands = ", ".join([f"{number}:f64"] * ops.MATH_FUNCTIONS[name])
    assert_expands(parse(ON_CONSTANTS.format(name=name, operands=operands)))


def test_new_ops_keep_the_source_position():
    kernel = parse(NESTED)
    before = set(kernel.body.walk())
    expand_math(kernel)
    added = set(kernel.body.walk()) - before
    assert {op.location for op in added} == {op.location for op in before if op.opcode is ops.MATH}

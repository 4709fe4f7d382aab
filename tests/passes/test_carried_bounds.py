"""A guess about a carried value never passes for a fact."""

import numpy as np

from lanewise.analysis.known import Known
from lanewise.ir.interpreter import interpret
from lanewise.ir.text import parse
from lanewise.passes import optimize
from lanewise.passes.carried_bounds import bound_carried
from lanewise.passes.narrowing import narrow_carried

TEXT = """
kernel 'k' block=(1, 1, 1) warp_size=32 max_grid=(1, 1, 1) {
  %0:global = param [(0, 'out', None, None, False)]
  %1:i64, %2:i64 = loop 3:i64, 1:i64, 0:i64 { %3:i64, %4:i64, %5:i64
    %6:i64 = mul %4, 1000000:i64
    %7:i64 = add %5, %4
    yield %6, %7
  }
  store %0, %2
  yield
}
"""


def test_a_sum_of_a_value_that_outgrows_every_guess_keeps_its_bits():
    kernel = parse(TEXT)
    known = Known(kernel)
    bound_carried(kernel, known)
    narrow_carried(kernel, known)
    optimize(kernel, passes=())
    interpret(kernel, (1, 1, 1), [out := np.zeros(1, np.int64)])
    assert out[0] == 1 + 10**6 + 10**12

"""The text form, the verifier and the interpreter, on IR written as text."""

import numpy as np
import pytest

from lanewise import CompileError
from lanewise.ir.interpreter import interpret
from lanewise.ir.text import parse, to_text

HALVE = """\
kernel 'halve' block=(4, 1, 1) warp_size=32 max_grid=(1, 1, 1) {
  %0:global = param [(0, 'x', None, None, True)]
  %1:i32 = thread_idx [0]
  %2:i64 = sext %1
  %3:f32 = loop %2, 1.0:f32 { %4:i64, %5:f32
    %6:i1 = eq %4, 2:i64
    break_if %6, -1.0:f32
    %7:f32 = fmul %5, 0.5:f32
    yield %7
  }
  %8:i64 = mul %2, 4:i64
  %9:global = offset %0, %8
  store %9, %3
  yield
}
"""


def test_text_parses_back():
    assert to_text(parse(HALVE)) == HALVE


def test_each_lane_has_its_own_count_and_break():
    interpret(parse(HALVE), (1, 1, 1), [x := np.zeros(4, np.float32)])
    assert x.tolist() == [1, 0.5, 0.25, -1]


def test_memory_is_untyped_bytes():
    interpret(parse(HALVE), (1, 1, 1), [x := np.zeros(16, np.uint8)])
    assert x[:4].tolist() == [0, 0, 0x80, 0x3F]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5:f32", "0.5:f64", "ir>:8: `fmul`.*does not fit its signature"),
        ("store %9, %3", "store %9, %7", "not defined there"),
        ("yield %7", "yield %4", "should give"),
        ("break_if %6, -1.0:f32", "break_if %6", "should give"),
        ("%2:i64 = sext", "%2:i16 = sext", "do not agree"),
        ("  yield\n}", "}", "does not end with `yield`"),
        ("fmul", "fmull", "ir>:8: malformed IR: unknown name 'fmull'"),
        ("thread_idx [0]", "thread_idx [3]", "ir>:3: malformed"),
        ("  yield\n}\n", "", "ends early"),
    ],
)
def test_bad_ir_is_refused(old, new, message):
    with pytest.raises(CompileError, match=message):
        parse(HALVE.replace(old, new))

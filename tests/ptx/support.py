"""Loads this folder's kernels once each, and wraps lines of PTX in a kernel."""

from functools import cache
from pathlib import Path

import numpy as np

import lanewise

KERNELS = Path(__file__).with_name("kernels")
FOUNDING = Path(__file__).parents[2] / "benchmarks" / "cliffs" / "founding"
HEADER = ".version 8.7\n.target sm_90\n.address_size 64\n"


@cache
def module(name):
    return lanewise.load(next(x / name for x in (KERNELS, FOUNDING) if (x / name).exists()))


def line_of(name, text):
    lines = (KERNELS / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def ptx(body, *pointers, before=""):
    """A kernel in which each pointer is a register of its name, and `t` is the thread's number."""
    parameters = ", ".join(f".param .u64 {name}_" for name in pointers)
    loads = "".join(f".reg .b64 {name}; ld.param.u64 {name}, [{name}_]; " for name in pointers)
    number = (
        ".reg .b32 t, t_; mov.u32 t, %tid.x; mov.u32 t_, %ctaid.x; mad.lo.u32 t, t_, %ntid.x, t;"
    )
    return f"{HEADER}{before}.entry k({parameters}) {{ {loads}{number}\n{body}\n}}\n"


def kernel(body, *pointers, before=""):
    return lanewise.load(source=ptx(body, *pointers, before=before))["k"]


def evaluated(instructions, *columns, block=32):
    """Runs each instruction on each row of the columns, and gives its results as 64-bit words.

    The operands are `a`, `b` and `c`, as wide as their columns. A result goes to `d16`, `d32`,
    `d64` or the predicate `p`.
    """
    rows, names = len(columns[0]), "abc"[: len(columns)]
    lines = [".reg .b64 at, d64; .reg .b32 d32, e32; .reg .b16 d16; .reg .pred p, q;"]
    for name, column in zip(names, columns, strict=True):
        bits = 8 * column.itemsize
        lines.append(f".reg .b{bits} {name}; mad.wide.u32 at, t, {column.itemsize}, {name}s;")
        lines.append(f"ld.global.b{bits} {name}, [at];")
    lines.append("mad.wide.u32 at, t, 8, out;")
    for n, text in enumerate(instructions):
        result = text.rpartition(";")[2].split()[1].rstrip(",")
        widen = "selp.b64 d64, 1, 0, p" if result == "p" else f"cvt.u64.u{result[1:]} d64, {result}"
        lines.append(f"{text}; {widen}; st.global.b64 [at+{8 * rows * n}], d64;")
    out = np.zeros((len(instructions), rows), np.uint64)
    run = kernel("\n".join(lines), "out", *(f"{name}s" for name in names))
    run[rows // block, block](out, *columns)
    return dict(zip(instructions, out, strict=True))

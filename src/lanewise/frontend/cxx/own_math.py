"""Renames C's math functions, so that nvcc leaves calls to them in the PTX.

It would expand each into instructions that only its own GPUs run fast, and in which a constant
exponent is no longer seen.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from lanewise.errors import CompileError
from lanewise.frontend.ptx.library import MATH_PREFIX
from lanewise.ir.ops import MATH_FUNCTIONS

Output = tuple[str, str, list[str]]
"""It begins with the PTX."""
_RENAMED = "__lanewise_renamed_"
_RENAMED_SYMBOL = re.compile(rf"\.(entry|global|const|shared)\b[^;(\n]*({_RENAMED}|{MATH_PREFIX})")
_ANYWHERE = "__host__ __device__"
_INLINE = f"{_ANYWHERE} __forceinline__"


def renamed_if_possible(functions: Sequence[str], compile: Callable[[str], Output]) -> Output:
    """`compile` takes a prelude. The source may need a result at compile time, or one of these
    names for something of its own."""
    if functions:
        with suppress(CompileError):
            output = compile("#include <type_traits>\n" + "".join(map(_renaming, functions)))
            if not _RENAMED_SYMBOL.search(output[0]):
                return output
    return compile("")


def _renaming(name: str) -> str:
    """Covers `expf`, `exp` and `std::exp`, with arguments of any arithmetic types."""
    places, own, renamed = range(MATH_FUNCTIONS[name]), MATH_PREFIX + name, _RENAMED + name

    def each(pattern: str, joint: str = ", ") -> str:
        return joint.join(pattern.replace("#", str(n)) for n in places)

    lines = []
    for type, suffix in ("float", "f"), ("double", ""):
        parameters, call = each(f"{type} x#"), f"{own}{suffix}({each('x#')})"
        lines += [
            f'extern "C" {_ANYWHERE} __attribute__((const)) {type} {own}{suffix}({parameters});',
            f"{_INLINE} {type} {renamed}({parameters}) {{ return {call}; }}",
        ]
    are_numbers = each("std::is_arithmetic<T#>::value", " && ")
    is_single = f"std::is_same<decltype(std::{name}({each('T#()')})), float>::value"
    result = f"typename std::conditional<{is_single}, float, double>::type"
    lines += [
        f"template <{each('class T#')}, class = typename std::enable_if<{are_numbers}>::type>",
        f"{_INLINE} {result} {renamed}({each('T# x#')}) {{",
        f"    return {renamed}({each(f'({result})x#')}); }}",
        f"namespace std {{ using ::{renamed}; using ::{own}f; }}",
        f"#define {name} {renamed}",
        f"#define {name}f {own}f\n",
    ]
    return "\n".join(lines)

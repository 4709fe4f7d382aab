"""Printing through the buffer that the HIP runtime gives a kernel and prints once it has ended.

The buffer starts with the bytes in use and its own size, in 32 bits each. A message is a 32-bit
word that holds four times its size, then the format and each argument, all padded to eight bytes.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.backend.llvm.writer import Function, Operand, i64, literal

_GLOBAL = "ptr addrspace(1)"
_HEADER_BYTES = 8
# The runtime supplies a buffer only to code that lists a format, though ours are in the messages.
_FORMATS = '!llvm.printf.fmts = !{!101}\n!101 = !{!"0:0:ffffffff,unused"}'


def _words(text: bytes) -> list[Operand]:
    starts = range(0, len(text) + 1, 8)
    return [
        i64(int.from_bytes(text[n : n + 8], "little", signed=len(text) >= n + 8)) for n in starts
    ]


def write_message(
    f: Function, buffer: Operand, format: bytes, arguments: Sequence[Operand]
) -> None:
    f.module.declarations["!llvm.printf.fmts"] = _FORMATS
    words = [*_words(format), *arguments]
    size, order = 4 + 8 * len(words), 'syncscope("agent") monotonic'

    def at(base: Operand, offset: Operand) -> Operand:
        return f.value(_GLOBAL, f"getelementptr i8, {base}, {offset}")

    capacity = f.value("i32", f"load i32, {at(buffer, i64(4))}, align 4")
    with f.block() as end:
        with f.loop() as reserved:
            used = f.value("i32", f"load atomic i32, {buffer} {order}, align 4")
            wanted = f.binary("add", used, size)
            f.jump_if(f.compare("ugt", f.binary("add", wanted, _HEADER_BYTES), capacity), end)
            outcome = f.value("{i32, i1}", f"cmpxchg {buffer}, {used}, {wanted} {order} monotonic")
            f.jump_if(f.value("i1", f"extractvalue {outcome}, 1"), reserved)
        message = at(at(buffer, f.resize(used, "i64")), i64(_HEADER_BYTES))
        f.do(f"store {literal('i32', size << 2)}, {message}, align 4")
        for position, word in enumerate(words):
            f.do(f"store {word}, {at(message, i64(4 + 8 * position))}, align 4")

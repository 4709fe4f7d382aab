"""What LLVM cannot be asked to write, mended in the text of its PTX."""

from __future__ import annotations

import re

from lanewise.backend.nvidia.architectures import NEWEST_PTX

_INLINE_ASM_MARK = re.compile(r"\t// (begin|end) inline asm\n")
_FUNCTION_BODY = re.compile(r"(?ms)^\{$.*?^\}$")
_STACK = re.compile(r"mov\.b64\s+%SPL, (\w+);")
_PLACE_ON_STACK = re.compile(r"add\.u64\s+(%rd\d+), %SPL, (\d+);")


def touched_up(ptx: str, has_verbatim: bool) -> str:
    ptx = _FUNCTION_BODY.sub(lambda body: _naming_the_stack(body[0]), _INLINE_ASM_MARK.sub("", ptx))
    if has_verbatim:
        # LLVM cannot tell what version an author's own instructions need.
        ptx = re.sub(r"(?m)^\.version .*", f".version {NEWEST_PTX}", ptx, count=1)
    return ptx


def _naming_the_stack(body: str) -> str:
    """ptxas keeps a small array in registers only if it can follow its address, and loses it at a
    conversion to 32 bits."""
    stack = _STACK.search(body)
    for register, offset in _PLACE_ON_STACK.findall(body) if stack else ():
        if stack and len(re.findall(rf"(?m)^\s*\S+\s+{register},", body)) == 1:
            shortened = rf"cvt\.u32\.u64(\s+%r\d+), {register};"
            body = re.sub(shortened, rf"mov.u32\1, {stack[1]}+{offset};", body)
    return body

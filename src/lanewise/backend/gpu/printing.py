"""The IR's `print` as calls of the vendor's `printf`."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.backend.gpu.vendor import Printed, Vendor
from lanewise.backend.llvm.writer import Function, Operand, i64

_MAX_ARGUMENTS = 32
_CONVERSIONS = {"d": "%lld", "u": "%llu", "f": "%f"}
_TRUE, _FALSE = (i64(int.from_bytes(word, "little")) for word in (b"True", b"False"))


def write_print(
    f: Function, vendor: Vendor, pieces: tuple[str, ...], operands: Sequence[Operand]
) -> None:
    texts = [text.replace("%", "%%").replace("\0", "") for text in pieces[::2]]
    format, arguments = texts[0], list[Printed]()
    for style, operand, text in zip(pieces[1::2], operands, texts[1:], strict=True):
        conversion, more = _converted(f, style, operand)
        if len(arguments) + len(more) > _MAX_ARGUMENTS:
            vendor.printf(f, format.encode(errors="replace"), arguments)
            format, arguments = "", []
        format += conversion + text
        arguments += more
    vendor.printf(f, format.encode(errors="replace"), arguments)


def _converted(f: Function, style: str, x: Operand) -> tuple[str, list[Printed]]:
    match style:
        case "b":
            return "%s", [Printed(f.select(f.compare("ne", x, 0), _TRUE, _FALSE), is_text=True)]
        case "bytes":
            halves = f.binary("and", x, 2**32 - 1), f.binary("lshr", x, 32)
            return "%s%s", [Printed(half, is_text=True) for half in halves]
        case "spaces":
            return "%*s", [Printed(f.intrinsic("smax", x, i64(0))), Printed(i64(0), is_text=True)]
    if x.element == "i64" and style not in _CONVERSIONS:
        return f"{style[:-1]}ll{style[-1]}", [Printed(x)]
    return _CONVERSIONS.get(style, style), [Printed(x)]

"""What a user may ask of nvcc. It hands its options to a shell, so text takes other ways to it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lanewise.errors import CompileError

StrPath = str | os.PathLike[str]

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w ,.]*\))?")
_PLAIN_FLAG = re.compile(r"[\w\-+=.,:/@% ]*")
_ARCHITECTURE_FLAG = re.compile(r"-arch\b|--gpu-architecture|-gencode|--generate-code")


class Options(NamedTuple):
    includes: tuple[str, ...]
    definitions: str
    """Lines of `#define`."""
    flags: tuple[str, ...]

    @property
    def names_architecture(self) -> bool:
        return any(map(_ARCHITECTURE_FLAG.match, self.flags))

    @property
    def is_fast_math(self) -> bool:
        return any(flag.lstrip("-") == "use_fast_math" for flag in self.flags)

    @property
    def max_registers(self) -> int | None:
        """This flag is for the assembler, so the PTX does not show it."""
        found = re.search(r"-maxrregcount[= ](\d+)", " ".join(self.flags))
        return int(found[1]) if found else None


def read_options(
    includes: Iterable[StrPath] | StrPath,
    defines: Mapping[str, object] | Iterable[str],
    flags: Iterable[str] | str,
) -> Options:
    folders = [includes] if isinstance(includes, str | os.PathLike) else list(includes)
    if isinstance(defines, Mapping):
        macros = [_macro(name, value) for name, value in defines.items()]
    else:
        macros = [defines] if isinstance(defines, str) else list(defines)
    try:
        words = iter(shlex.split(flags) if isinstance(flags, str) else map(str, flags))
    except ValueError as error:
        raise CompileError(f"cannot split `flags=`: {error}", "Pass a list.") from None
    others = []
    for flag in words:
        if flag.startswith("-I"):
            folders.append(flag[2:] or next(words, ""))
        elif flag.startswith("-D"):
            macros.append(flag[2:] or next(words, ""))
        elif _PLAIN_FLAG.fullmatch(flag):
            others.append(flag)
        else:
            remedy = "Pass folders as `includes=` and macros as `defines=`."
            raise CompileError(f"a shell would change the flag {flag!r}", remedy)
    return Options(tuple(map(_folder, folders)), "".join(map(_definition, macros)), tuple(others))


def _macro(name: str, value: object) -> str:
    return name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"


def _definition(macro: str) -> str:
    name, has_value, value = macro.partition("=")
    if not _MACRO.fullmatch(name) or re.search(r"[\r\n]|\\\s*$", value):
        remedy = "Give `defines=` a name, and a value on one line, for each macro."
        raise CompileError(f"the macro {name!r} cannot be defined as {value!r}", remedy)
    return f"#define {name} {value if has_value else 1}\n"


def _folder(path: StrPath) -> str:
    folder = os.path.abspath(path)
    if os.pathsep in folder:
        problem = f"the include folder {folder!r} has `{os.pathsep}` in its path"
        raise CompileError(problem, "Rename it, or link to it.")
    return folder

"""Settings that hold for every launch within a `with`, and their environment variables."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from lanewise.cache import FOLDER
from lanewise.errors import Error

MAX_THREADS = 1024
_TRUTHS = dict.fromkeys(("1", "true", "yes", "on"), True)
_TRUTHS |= dict.fromkeys(("0", "false", "no", "off"), False)


@dataclass(frozen=True)
class Options:
    device: str | None = None
    """None is where the arguments live."""
    warp_size: int = 32
    check: bool = False
    threads: int | None = None
    """None is one for each core that the process may use."""

    def __post_init__(self) -> None:
        counts = (None, *range(1, MAX_THREADS + 1))
        for name, allowed, described in (
            ("device", (None, "cpu", "gpu", "cuda"), '"cpu" or "gpu"'),
            ("warp_size", (32, 64), "32 or 64"),
            ("check", (False, True), "true or false"),
            ("threads", counts, f"a number from 1 to {MAX_THREADS}"),
        ):
            if (given := getattr(self, name)) not in allowed:
                remedy = f"Set it, or LANEWISE_{name.upper()}, to {described}."
                raise Error(f"the option `{name}` cannot be {given!r}", remedy)
            object.__setattr__(self, name, allowed[allowed.index(given)])


@cache
def _from_environment() -> Options:
    settings: dict[str, Any] = {}
    for field in fields(Options):
        if text := os.environ.get(f"LANEWISE_{field.name.upper()}", "").strip().lower():
            number = int(text) if text.isdecimal() else text
            settings[field.name] = _TRUTHS.get(text, text) if field.name == "check" else number
    return Options(**settings)


_chosen: ContextVar[Options | None] = ContextVar("lanewise.options", default=None)


def current_options() -> Options:
    return _chosen.get() or _from_environment()


@contextmanager
def options(
    *, cache_dir: str | os.PathLike[str] | None = None, **settings: Any
) -> Iterator[Options]:
    """Sets `device`, `warp_size`, `check`, `threads` or `cache_dir` for this thread in a `with`."""
    names = [*(field.name for field in fields(Options)), "cache_dir"]
    if unknown := sorted(settings.keys() - names):
        raise Error(f"there is no option `{unknown[0]}`", f"The options are: {', '.join(names)}.")
    token = _chosen.set(chosen := replace(current_options(), **settings))
    folder = FOLDER.set(os.fspath(cache_dir) if cache_dir else FOLDER.get())
    try:
        yield chosen
    finally:
        FOLDER.reset(folder)
        _chosen.reset(token)

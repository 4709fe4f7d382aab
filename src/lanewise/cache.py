"""Keeps on disk what nvcc, LLVM and ptxas make, under a digest of all that they were given.

The front ends and the optimizer always run, so whatever shapes a kernel, from a captured global to
a launch fact, is part of the text that is looked up. An entry that cannot be trusted, read or
written costs a recompile, and is never an error.
"""

from __future__ import annotations

import hashlib
import marshal
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import platformdirs

T = TypeVar("T")

OFF = "off"
MAX_BYTES = 512 * 2**20
FOLDER: ContextVar[str | None] = ContextVar("lanewise.cache", default=None)
"""Overrides the environment."""

# Each shard is trimmed by itself, so that a write lists only a few files.
_SHARDS = 64
_SUFFIX = ".lanewise"
_DIGEST_BYTES = 32


def cached(key: tuple[object, ...], make: Callable[[], T]) -> T:
    """The key and the result are made of strings, bytes, numbers and tuples."""
    found: T | None = read(key)
    if found is None:
        write(key, found := make())
    return found


def read(key: tuple[object, ...]) -> Any:
    with suppress(OSError, ValueError):
        if path := _path(key):
            with path.open("rb") as file:
                status, data = os.fstat(file.fileno()), file.read()
            digest, contents = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
            if _is_private(status) and digest == _digest(path, contents):
                with suppress(OSError):
                    os.utime(path)
                return marshal.loads(contents)
    return None


def write(key: tuple[object, ...], value: Any) -> None:
    with suppress(OSError, ValueError):
        if path := _path(key):
            contents = marshal.dumps(value)
            for folder in path.parents[1], path.parent:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, temporary = tempfile.mkstemp(_SUFFIX, dir=path.parent)
            with open(descriptor, "wb") as file:
                file.write(_digest(path, contents) + contents)
            os.replace(temporary, path)
            _trim(path.parent)


def stamp(path: str | os.PathLike[str]) -> tuple[str, int, int]:
    """Changes when a tool or a library is replaced."""
    status = os.stat(path)
    return os.fspath(path), status.st_size, status.st_mtime_ns


def _path(key: tuple[object, ...]) -> Path | None:
    folder = FOLDER.get() or os.environ.get("LANEWISE_CACHE_DIR")
    if folder == OFF:
        return None
    digest = hashlib.sha256(ascii((_own_version(), key)).encode()).digest()
    root = Path(folder or platformdirs.user_cache_dir("lanewise"))
    return root / f"{digest[0] % _SHARDS:02}" / f"{digest.hex()}{_SUFFIX}"


@cache
def _own_version() -> str:
    stamps = sorted(map(stamp, Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(
        ascii((llvmlite.__version__, marshal.version, stamps)).encode()
    ).hexdigest()


def _digest(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + contents).digest()


def _is_private(status: os.stat_result) -> bool:
    """An entry is machine code, so nobody else may have written it."""
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def _trim(shard: Path) -> None:
    """Drops what was used longest ago."""
    entries = [(entry.stat(), entry) for entry in os.scandir(shard) if entry.name.endswith(_SUFFIX)]
    room = MAX_BYTES // _SHARDS
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        room -= status.st_size
        if room < 0:
            os.unlink(entry)

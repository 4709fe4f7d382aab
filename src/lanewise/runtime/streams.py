"""Streams. On the CPU a launch has ended when it returns, so there is nothing to wait for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class Stream:
    def synchronize(self) -> None:
        """Waits for the work on this stream."""

    @contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self
        self.synchronize()


_DEFAULT = Stream()


def stream() -> Stream:
    return Stream()


def default_stream() -> Stream:
    return _DEFAULT


def synchronize() -> None:
    """Waits for the work on every stream."""

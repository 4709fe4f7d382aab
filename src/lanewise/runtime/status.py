"""Tells someone at a terminal that a long compile is under way."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

DELAY_SECONDS = 1.0
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def status_line(text: str) -> Iterator[None]:
    stream, shown = sys.stderr, threading.Event()
    if stream is None or not stream.isatty():
        yield
        return

    def show() -> None:
        print("".join(filter(str.isprintable, text)), end="", file=stream, flush=True)
        shown.set()

    timer = threading.Timer(DELAY_SECONDS, show)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if shown.is_set():
            print(_ERASE_LINE, end="", file=stream, flush=True)

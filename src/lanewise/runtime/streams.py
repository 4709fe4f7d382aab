"""Streams and events. On the CPU a launch has ended when it returns, so nothing has to wait."""

from __future__ import annotations

import operator
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lanewise.errors import Error
from lanewise.runtime.nvidia import driver
from lanewise.runtime.nvidia.driver import Gpu
from lanewise.runtime.options import current_options


class Stream:
    """As in Numba, the default stream waits for every other, and they wait for it."""

    def __init__(self, external: int | None = None) -> None:
        self._on_gpus: dict[Gpu, Any] = {}
        self._external = external
        self.is_blocking = not external
        """Whether the driver is known to keep it in order with the default stream."""

    def on(self, gpu: Gpu) -> Any:
        """This stream as cuda-core's."""
        if self is _DEFAULT or self._external in (0, driver.LEGACY_STREAM):
            return gpu.default_stream
        if self._external and gpu not in self._on_gpus:
            self._on_gpus[gpu] = driver.core().Stream.from_handle(self._external)
        if gpu not in self._on_gpus:
            with gpu.active():
                blocking = driver.core().StreamOptions(nonblocking=False)
                self._on_gpus[gpu] = gpu.device.create_stream(options=blocking)
        return self._on_gpus[gpu]

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self.on(driver.open_gpu()).handle)

    def synchronize(self) -> None:
        """Waits for the work on this stream."""
        for gpu in list(driver.opened.values()):
            gpu.wait(self.on(gpu))

    @contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self
        self.synchronize()


_DEFAULT = Stream()


class Event:
    """A point in a stream's work. One that has not been recorded has been reached."""

    def __init__(self, timing: bool = True) -> None:
        self._timing = timing
        self._gpu: Gpu | None = None
        self._mark: Any = None
        """cuda-core's event, or on the CPU the time in milliseconds."""

    def record(self, stream: Stream | int = 0) -> None:
        options = current_options()
        if not driver.prefers_gpu(options):
            self._gpu, self._mark = None, 1000 * time.perf_counter()
            return
        self._gpu = gpu = driver.open_gpu()
        with gpu.active():
            timed = driver.core().EventOptions(self._timing)
            self._mark = _named(stream).on(gpu).record(options=timed)

    def query(self) -> bool:
        """Whether the work before the event has ended."""
        if self._gpu is None:
            return True
        with self._gpu.active():
            return bool(self._mark.is_done)

    def synchronize(self) -> None:
        if self._gpu is not None:
            self._gpu.wait(self._mark)

    def wait(self, stream: Stream | int = 0) -> None:
        """Puts the stream's later work after this event."""
        if self._gpu is not None:
            gpu = driver.open_gpu()
            with gpu.active():
                _named(stream).on(gpu).wait(self._mark)

    def elapsed_time(self, evtend: Event) -> float:
        """In milliseconds. Waits for both events."""
        for event in self, evtend:
            if event._mark is None or not event._timing or event._gpu is not self._gpu:
                remedy = "Make both with `timing=True`, and record both on one device."
                raise Error("these events have no time between them", remedy)
            event.synchronize()
        return float(evtend._mark - self._mark)


def _named(stream: Stream | int) -> Stream:
    if not isinstance(stream, Stream | None) and stream != 0:
        raise Error(f"the stream cannot be {stream!r}", "Pass `cuda.stream()`, or 0.")
    return stream if isinstance(stream, Stream) else _DEFAULT


def stream() -> Stream:
    return Stream()


def external_stream(ptr: int) -> Stream:
    """Another library's stream, by its handle, such as PyTorch's `stream.cuda_stream`."""
    return Stream(operator.index(ptr))


def default_stream() -> Stream:
    return _DEFAULT


def event(timing: bool = True) -> Event:
    return Event(timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    return evtstart.elapsed_time(evtend)


def synchronize() -> None:
    """Waits for the work on every stream."""
    for gpu in list(driver.opened.values()):
        gpu.wait(gpu)

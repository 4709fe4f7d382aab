"""A pytest plug-in that sends the launches of any test through the GPU back ends.

    pytest -p gpu.through_ptx tests/frontend tests/founding tests/ptx

Each kernel is compiled for an AMD target, and runs as the PTX that we emit for sm_90. A launch that
is meant to fault, or that has 64 lanes, runs as usual, since a GPU does neither.
"""

from contextlib import suppress
from itertools import cycle

import pytest
from gpu.support import round_trip

from lanewise.backend.amd import ARCHITECTURES
from lanewise.frontend.ptx import Unmodelled
from lanewise.runtime.dispatch import Launch
from lanewise.runtime.options import current_options

_AMD_TARGETS = cycle(ARCHITECTURES)
_COUNTS = {"round trips": 0, "for AMD": 0}


@pytest.fixture(autouse=True)
def _through_ptx(monkeypatch, request):
    directly = Launch.__call__
    expects_errors = "raises" in request.function.__code__.co_names

    def launch(self, *arguments):
        if expects_errors or current_options().warp_size != 32 or current_options().check:
            directly(self, *arguments)
            return
        with suppress(Unmodelled):
            self.compile(*arguments, target=next(_AMD_TARGETS))
            _COUNTS["for AMD"] += 1
        round_trip(self, *arguments)
        _COUNTS["round trips"] += 1

    monkeypatch.setattr(Launch, "__call__", launch)
    monkeypatch.setattr("lanewise.runtime.vendor.reason_to_prefer", lambda *_: None)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(", ".join(f"{n} {what}" for what, n in _COUNTS.items()))

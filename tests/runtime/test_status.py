import io
import time

import pytest

from lanewise.errors import Location
from lanewise.runtime import status
from lanewise.runtime.variants import compiling


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_compile_shows_on_a_terminal_and_is_then_erased(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(status, "DELAY_SECONDS", 0)
    with compiling(Location("/some/where/big\x1b.py", 7)):
        while is_terminal and not stream.getvalue():
            time.sleep(0.01)
    assert stream.getvalue() == "lanewise: compiling big.py:7\r\x1b[K" * is_terminal

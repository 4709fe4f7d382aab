"""Runs kernels as hot code from their first launch, however small."""

from contextlib import contextmanager
from unittest.mock import patch

from lanewise.backend.cpu.hot.samples import Launch
from lanewise.ir.signature import parameters_of
from lanewise.runtime.dispatch import Dispatcher


def _word(parameter):
    if parameter.ndim:
        return parameter.ctypes.data.to_bytes(8, "little")
    return parameter.tobytes().ljust(8, b"\0")


@contextmanager
def heated_for(grid, shared_bytes=0):
    """Each variant that is compiled meanwhile is heated by a launch with this grid.

    Gives the list of those variants.
    """
    load, variants = Dispatcher._load, []

    def load_and_heat(dispatcher, specialization, accepted):
        variants.append(loaded := load(dispatcher, specialization, accepted))
        words = b"".join(map(_word, parameters_of(tuple(accepted.values()))))
        loaded.heat(Launch(words, (*grid, 1, 1)[:3], shared_bytes))
        return loaded

    with patch.object(Dispatcher, "_load", load_and_heat):
        yield variants

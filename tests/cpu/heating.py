"""Makes kernels hot after one block, however small."""

from contextlib import contextmanager
from unittest.mock import patch

from lanewise.backend.cpu.hot import compile_hot
from lanewise.runtime.cpu import loaded


@contextmanager
def heating():
    """Acts on the variants that are first launched within. Gives a list of the hot code made."""
    made = []

    def compile_and_note(*arguments):
        made.append(compile_hot(*arguments))
        return made[-1]

    settings = {"FIRST_FUEL": 0, "POLLS_UNTIL_HOT": 0, "POLLS_BETWEEN_REVIEWS": 1}
    with patch.multiple(loaded, compile_hot=compile_and_note, **settings):
        yield made

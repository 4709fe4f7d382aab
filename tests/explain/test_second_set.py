"""Further members of each family of cliffs: the optimized `cliff` gives what `good` spells."""

import pytest

from benchmarks.cliffs.families import agree, pairs
from lanewise.passes import tidy
from lanewise.runtime import dispatch


@pytest.mark.parametrize("pair", pairs("second"), ids=lambda pair: pair.name)
def test_the_results_agree(pair, kernel_of, monkeypatch):
    found, expected = pair.arguments(), pair.arguments()
    kernel_of(pair, "cliff")[pair.configuration](*found)
    monkeypatch.setattr(dispatch, "optimize", lambda kernel, *_: tidy(kernel))
    kernel_of(pair, "good")[pair.configuration](*expected)
    assert not agree(expected, pair.arguments())
    assert agree(found, expected)

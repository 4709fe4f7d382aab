import pytest
from gpu.support import HAS_GPU, on_hardware, round_trip

_NEEDS_GPU = pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")


@pytest.fixture(params=[round_trip, pytest.param(on_hardware, marks=_NEEDS_GPU)])
def run(request, monkeypatch):
    """Runs our own code for a launch, even where nvcc's is better, and gives what was compiled."""
    monkeypatch.setattr("lanewise.runtime.vendor.reason_to_prefer", lambda *_: None)
    return request.param

"""A pytest plugin that lets numba-cuda's tests start without a GPU, and notes each result."""

import json
import os
from pathlib import Path

import pytest
from numba import cuda
from numba.cuda.cudadrv import devices

# The tests' decorators ask the driver for the compute capability, and look for a library that only
# Numba's own grid-wide sync links.
devices.get_context = cuda.current_context
from numba.cuda import testing  # noqa: E402
from numba.cuda.tests import support  # noqa: E402

testing.cudadevrt_missing = lambda: False
# Some tests count what Numba's heap on the GPU has leaked. Lanewise's kernels have no heap.
support.MemoryLeakMixin = type("NoHeap", (), {})

_outcomes: dict[str, str] = {}
"""Each is "passed", "skipped", or "failed" and the first error."""


@pytest.fixture
def initialize_from_pytest_config() -> None:
    """Stands in for the fixture of that name in numba-cuda's repository."""


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """A test with parameters or subtests counts once, and passes only if they all do."""
    file, _, test = report.location
    name = f"{Path(file).stem}:{test.partition('[')[0]}"
    if report.failed and not _outcomes.get(name, "").startswith("failed"):
        crash = getattr(report.longrepr, "reprcrash", None)
        _outcomes[name] = f"failed: {' '.join(crash.message.split())[:300] if crash else ''}"
    elif report.when == "call" or report.skipped:
        _outcomes.setdefault(name, report.outcome)


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        _outcomes[f"{report.nodeid}:import"] = f"failed: {str(report.longrepr)[-300:]}"


def pytest_sessionfinish() -> None:
    with open(os.environ["NUMBA_TESTS_OUTCOMES"], "w") as file:
        json.dump(_outcomes, file)

"""How the figures are taken."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable

# Long enough for the other side's threads to stop spinning.
SETTLE_SECONDS = 0.1


def seconds(run: Callable[[], object]) -> float:
    return timeit.timeit(run, number=1)


def least(run: Callable[[], float], repeat: int) -> float:
    time.sleep(SETTLE_SECONDS)
    return min(run() for _ in range(repeat))


def per_call(run: Callable[[], object], calls: int = 2000) -> float:
    run()
    return min(timeit.repeat(run, number=calls, repeat=5)) / calls

"""Triton's kernels, launched as before. The modules here need the `triton` extra."""

from collections.abc import Callable
from contextvars import ContextVar

LISTENER: ContextVar[Callable[..., None] | None] = ContextVar("lanewise.listener", default=None)
"""Is told the runner, grid, arguments and keywords of each launch that this thread makes."""

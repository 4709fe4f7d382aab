"""From PTX to IR."""

from lanewise.frontend.ptx.parser import parse

__all__ = ["parse"]

"""C's math functions, written in the IR for targets that have no vector library of their own."""

from lanewise.backend.math.expansion import expand_math

__all__ = ["expand_math"]

"""Local identities, one file a subject. Each rule gives a value equal to the op's, or None.

A rule never adds work. Where there are several ways to write one thing, it picks the signed one,
and shifts and masks over division. Constants arrive as the second operand of ops that commute.
"""

from lanewise.passes.rules import casts, division, floats, integers, logic
from lanewise.passes.rules.table import RULES

__all__ = ["RULES", "casts", "division", "floats", "integers", "logic"]

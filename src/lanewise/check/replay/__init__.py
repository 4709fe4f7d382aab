"""Judges the log. This is a kernel in Lanewise's own Python, run by a single warp.

Its code is mostly the same in every lane, and so runs as scalar code.
"""

from lanewise.check.replay.records import replay

__all__ = ["replay"]

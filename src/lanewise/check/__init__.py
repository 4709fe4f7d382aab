"""Checked launches, which find races, divergent barriers, bad masks and undefined values.

`passes` add probes to the unoptimized IR. The blocks run in order on one thread, and each probe
appends a record to a log. Whenever that is full, `replay`, itself a kernel, judges the records
against shadow memory.
"""

from lanewise.check.launch import launch_checked

__all__ = ["launch_checked"]

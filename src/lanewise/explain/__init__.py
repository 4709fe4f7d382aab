"""Says what a kernel costs and what was fixed in it, line by line, with no GPU. From the bottom up:

- `counters`, with `probes`, `copies` and `requests`: a `profile` from running PTX on the CPU.
  `estimate`: one from the IR, where there is no launch.
- `subjects`, with `numba_peer`: a kernel as we compile it, and as its vendor does.
- `costs`, `occupancy` and `fixes`: remarks from all that `evidence`. `ranking` picks among them.
- `reports` and `comparison`: the results, which `output` shows.
- `finder`, with `scripts` and `typical`: the kernels and launches that a file holds.
"""

from lanewise.explain.comparison import Comparison, compare
from lanewise.explain.explaining import explain
from lanewise.explain.output import show, to_html, to_json
from lanewise.explain.reports import Note, Report

__all__ = ["Comparison", "Note", "Report", "compare", "explain", "show", "to_html", "to_json"]

"""Times Lanewise on the CPU beside Intel's OpenCL runtime and PoCL."""

from __future__ import annotations

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

import lanewise
from benchmarks.cpu import latency, peers, scaling, speed
from benchmarks.workloads import ALL_CASES, SUITES


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cpu", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"or one of {', '.join(SUITES)}")
    parser.add_argument("--figures", choices=("speed", "scaling", "latency"), default="speed")
    parser.add_argument("--pocl", type=Path, metavar="PREFIX", help="where PoCL is installed")
    parser.add_argument("--repeat", type=int, default=10)
    options = parser.parse_intermixed_args()
    if unknown := set(options.cases) - set(ALL_CASES) - set(SUITES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    named = options.cases or ["textbook"]
    cases = [case for name in named for case in SUITES.get(name) or [ALL_CASES[name]]]

    vendors = {"Intel": peers.INTEL_LIBRARY}
    if options.pocl:
        vendors["PoCL"] = options.pocl / "etc" / "OpenCL" / "vendors"
    with ExitStack() as stack, lanewise.options(device="cpu"):
        if options.figures == "scaling":
            scaling.report(cases, options.repeat)
            return
        runtimes = {name: stack.enter_context(peers.start(name, x)) for name, x in vendors.items()}
        for runtime in runtimes.values():
            print(runtime.submit(peers.describe).result())
        if options.figures == "speed":
            speed.report(cases, runtimes, options.repeat)
        else:
            script = Path(stack.enter_context(tempfile.TemporaryDirectory()), "first.py")
            latency.report(cases, runtimes["Intel"], script)


if __name__ == "__main__":
    main()

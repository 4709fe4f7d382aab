"""Runs the kernel-language tests in numba-cuda's wheel, unchanged, under `lanewise run`."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from scope import FILES, NOT_RUN, TESTS

PACKAGE = "numba.cuda.tests.cudapy"


def topics() -> list[str]:
    (root,) = importlib.util.find_spec("numba_cuda").submodule_search_locations
    files = Path(root, *PACKAGE.split(".")).glob("test_*.py")
    return sorted(
        {x.stem.removeprefix("test_") for x in files} - set(" ".join(FILES.values()).split())
    )


def run(chosen: list[str], pytest_options: list[str]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        outcomes = Path(folder, "outcomes.json")
        path = os.pathsep.join(
            filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
        )
        command = [sys.executable, "-m", "lanewise", "run", "-m", "pytest", "-p", "numba_plugin"]
        command += ["-q", "--tb=no", "-rN", "--disable-warnings", "--continue-on-collection-errors"]
        command += [
            "-k",
            " and ".join(f"not {name}" for name in NOT_RUN),
            "--import-mode=importlib",
            "-o",
            "consider_namespace_packages=true",
        ]
        command += [*pytest_options, "--pyargs", *(f"{PACKAGE}.test_{topic}" for topic in chosen)]
        settings = {"PYTHONPATH": path, "NUMBA_TESTS_OUTCOMES": str(outcomes)}
        subprocess.run(command, cwd=folder, env=os.environ | settings, check=False)
        return json.loads(outcomes.read_text())


def reason_to_leave_out(test: str) -> str | None:
    file, _, name = test.partition(":")
    short = f"{file.removeprefix('test_')}:{name.rpartition('.')[2].removeprefix('test_')}"
    return next(
        (
            reason
            for reason, names in TESTS.items()
            if any(fnmatch(short, x) for x in names.split())
        ),
        None,
    )


def summarize(outcomes: dict[str, str]) -> None:
    counts = Counter[str]()
    for test, text in sorted(outcomes.items()):
        outcome, _, why = text.partition(": ")
        reason = reason_to_leave_out(test)
        counts[f"left out: {reason}" if reason else outcome] += 1
        if outcome == "failed" and not reason:
            print(test, why)
    for what, count in sorted(counts.items()):
        print(f"{count:5} {what}")
    print(f"{counts['passed'] / max(counts['passed'] + counts['failed'], 1):.1%} pass")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are pytest's.")
    parser.add_argument("topics", nargs="*", help="such as atomics or math; default: all")
    parser.add_argument("--add-to", type=Path, help="a JSON file that gathers several runs")
    options, pytest_options = parser.parse_known_args()
    if unknown := set(options.topics) - set(topics()):
        parser.error(f"unknown topics: {', '.join(unknown)}. Choose from: {', '.join(topics())}")
    outcomes = run(options.topics or topics(), pytest_options)
    if options.add_to:
        earlier = json.loads(options.add_to.read_text()) if options.add_to.exists() else {}
        options.add_to.write_text(json.dumps(outcomes := earlier | outcomes))
    summarize(outcomes)


if __name__ == "__main__":
    main()

"""Weighs each cliff under the vendor's compiler and under Lanewise, with no GPU.

Work is a weighted count of the PTX instructions that a launch executes, and not a time. Every
launch that is counted has its results checked.
"""

from __future__ import annotations

import argparse
import hashlib
import pickle
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import lanewise
from benchmarks.cliffs import builds, founding
from benchmarks.cliffs.builds import Build, Configuration, Figures
from benchmarks.cliffs.families import SETS, Pair, agree, pairs
from benchmarks.workloads.cases import BY_NAME

CLIFF_MARK, GOOD_MARK = 1.10, 1.03
OTHER_ALGORITHM_MARK = 1.5
"""For a sort, whose `good` is a network."""
UNWEIGHED = "float_exponent"
"""Its cliff is a library's code, whose size would swamp a mean."""


class Bench:
    def __init__(self, keep: Path | None, dump: Path | None) -> None:
        self.keep, self.dump = keep, dump
        self.wrong: list[str] = []
        self.missed: list[str] = []
        self.against_nvcc: list[tuple[float, str]] = []
        """Our work over nvcc's on each well-written kernel, and whose code we gave."""

    def measure(
        self,
        name: str,
        make: Callable[[Sequence[Any]], Build],
        configuration: Configuration,
        arguments: Sequence[Any],
        vendor_source: str = "",
    ) -> Figures:
        stem, kept = name.replace("/", "."), None
        build = None if vendor_source else make(arguments)
        if self.keep:
            known = builds.versions(), vendor_source or (build.ptx, build.ir), configuration
            kept = self.keep / f"{stem}.{hashlib.sha256(repr(known).encode()).hexdigest()[:12]}"
        if kept and kept.exists():
            figures = pickle.loads(kept.read_bytes())
        else:
            figures = builds.measure(build or make(arguments), configuration, arguments)
            if kept:
                for stale in self.keep.glob(f"{stem}.????????????"):
                    stale.unlink(missing_ok=True)
                kept.write_bytes(pickle.dumps(figures))
        for suffix, text in figures.listings.items() if self.dump else ():
            (self.dump / f"{stem}.{suffix}").write_text(text)
        return figures

    def both(
        self,
        name: str,
        source: str,
        by_vendor: Callable[[Sequence[Any]], Build],
        kernel: Any,
        configuration: Configuration,
        arguments: Callable[[], Sequence[Any]],
    ) -> tuple[Figures, Figures]:
        theirs = self.measure(f"{name}.vendor", by_vendor, configuration, arguments(), source)
        by_us = partial(builds.by_lanewise, kernel, configuration)
        return theirs, self.measure(f"{name}.ours", by_us, configuration, arguments())

    def spelling(self, pair: Pair, spelling: str) -> tuple[Figures, Figures]:
        name, kernel = f"{pair.name}.{spelling}", pair.kernel(spelling)
        if pair.language == "cuda":
            by_vendor = partial(builds.by_nvcc, pair.text, spelling)
        else:
            by_vendor = partial(builds.by_numba, kernel)
        return self.both(name, pair.text, by_vendor, kernel, pair.configuration, pair.arguments)

    def in_cuda_c(self, pair: Pair) -> Figures:
        by_nvcc = partial(builds.by_nvcc, pair.namespace["CUDA_SOURCE"], "same")
        arguments = pair.arguments() + pair.arguments("CUDA C also takes")
        return self.measure(f"{pair.name}.c", by_nvcc, pair.configuration, arguments, pair.text)

    def verdict(self, name: str, is_right: bool, misses: dict[str, bool]) -> str:
        words = ["WRONG RESULT"] * (not is_right) + [x for x, missed in misses.items() if missed]
        self.wrong += [name] * (not is_right)
        self.missed += [name] * any(misses.values())
        return ", ".join(words)

    def pair(self, pair: Pair) -> tuple[float, float]:
        """Gives the work of the vendor's cliff over that of its good, and over that of ours."""
        (good, our_good), (cliff, ours) = (self.spelling(pair, x) for x in ("good", "cliff"))
        all_four = [good, cliff, our_good, ours]
        is_sort = pair.path.stem.startswith("insertion_sort")
        misses = {
            "work": ours.work > good.work * (OTHER_ALGORITHM_MARK if is_sort else CLIFF_MARK),
            "stack": ours.resources.stack_bytes > good.resources.stack_bytes,
            "spills": ours.resources.spill_bytes > good.resources.spill_bytes,
            "occupancy": ours.resources.occupancy < good.resources.occupancy,
            "in flight": ours.in_flight < good.in_flight,
            "good": our_good.work > good.work * GOOD_MARK,
        }
        results, over_c = [x.arguments for x in all_four], ""
        if pair.language == "cuda":
            self.against_nvcc.append((our_good.work / good.work, our_good.origin))
        elif "CUDA_SOURCE" in pair.namespace:
            in_c = self.in_cuda_c(pair)
            results.append(in_c.arguments)
            over_c, misses["over C"] = f"{ours.work / in_c.work:.2f}", ours.work > in_c.work * 1.1
        verdict = self.verdict(pair.name, all(agree(results[0], x) for x in results), misses)
        ratios = "".join(f"{x.work / good.work:7.2f}" for x in all_four[1:])
        gain = cliff.work / ours.work
        print(
            f"{pair.name:35}{good.work:10.0f}{ratios}{gain:7.2f}{over_c:>7}"
            f"{_resources([good, cliff, ours])}  {_origins(our_good, ours)}  {verdict}"
        )
        return cliff.work / good.work, gain

    def single(self, name: str, theirs: Figures, ours: Figures, is_right: bool) -> None:
        ratio = ours.work / theirs.work
        verdict = self.verdict(name, is_right, {"work": ratio > GOOD_MARK})
        print(
            f"{name:35}{theirs.work:10.0f}{ours.work:10.0f}{ratio:7.2f}"
            f"{_resources([theirs, ours])}  {_origins(ours)}  {verdict}"
        )

    def workloads(self, wanted: Sequence[str]) -> None:
        names = [x for x in BY_NAME if _is_wanted(f"workloads/{x}", wanted)]
        _heading_of_singles(names)
        for name in names:
            case = BY_NAME[name]
            source, size = case.source.read_text(), case.small
            theirs, ours = self.both(
                f"workloads/{name}",
                source,
                partial(builds.by_nvcc, source, case.entry),
                lanewise.load(case.source)[case.entry],
                (case.grid(size), case.block),
                partial(case.arguments, size),
            )
            expected = case.reference(*case.arguments(size))
            is_right = all(case.accepts(x.arguments, expected) for x in (theirs, ours))
            self.single(f"workloads/{name}", theirs, ours, is_right)
            self.against_nvcc.append((ours.work / theirs.work, ours.origin))

    def founding(self, wanted: Sequence[str]) -> None:
        cases = [x for x in founding.cases() if _is_wanted(x.name, wanted)]
        _heading_of_singles(cases)
        for name, source, by_vendor, kernel, *launch in cases:
            theirs, ours = self.both(name, source, by_vendor, kernel(), *launch)
            self.single(name, theirs, ours, agree(theirs.arguments, ours.arguments))


def _is_wanted(name: str, wanted: Sequence[str]) -> bool:
    return not wanted or any(x.startswith(tuple(wanted)) for x in (name, name.partition("/")[2]))


_RESOURCES = f"{'registers':>12}{'stack':>12}{'occupancy':>12}{'in flight':>10}  code"


def _resources(figures: Sequence[Figures]) -> str:
    def column(numbers: Iterable[float], width: int) -> str:
        return "/".join(f"{n:.0f}" for n in numbers).rjust(width)

    used = [x.resources for x in figures]
    return (
        column((x.registers for x in used), 12)
        + column((x.stack_bytes for x in used), 12)
        + column((100 * x.occupancy for x in used), 12)
        + column((x.in_flight for x in figures), 10)
    )


def _origins(*figures: Figures) -> str:
    return "/".join("ours" if x.origin == "lanewise" else x.origin for x in figures)


def _heading_of_singles(cases: Sequence[object]) -> None:
    if cases:
        print(f"\n{'vendor/ours':35}{'vendor':>10}{'ours':>10}{'ratio':>7}{_RESOURCES}")


def weigh_pairs(bench: Bench, folder: str, chosen: Sequence[Pair]) -> None:
    print(
        f"\nThe {folder} set. Work is over that of the vendor's good. Gain is its cliff over ours."
    )
    print("Resources are of its good/its cliff/our cliff, and code of our good/our cliff.")
    print(f"{'':35}{'its':>10}{'its':>7}{'our':>7}{'our':>7}{'':7}{'over':>7}")
    print(f"{'':35}{'good':>10}  cliff   good  cliff   gain CUDA C{_RESOURCES}")
    for language in dict.fromkeys(pair.language for pair in chosen):
        rows = {pair: bench.pair(pair) for pair in chosen if pair.language == language}
        weighed = [row for pair, row in rows.items() if not pair.path.stem.startswith(UNWEIGHED)]
        if len(weighed) > 1:
            cliff, gain = map(statistics.geometric_mean, zip(*weighed, strict=True))
            print(f"{f'{language}, geometric mean':45}{cliff:7.2f}{gain:21.2f}")


def time_pairs(chosen: Sequence[Pair], seconds: float = 1.5) -> None:
    """The least time of each spelling on one thread, taken in turns."""
    print(f"\n{'on the CPU, ms':35}{'good':>10}{'cliff':>10}{'ratio':>7}")
    for pair in chosen:
        arguments = pair.arguments()
        least = {pair.kernel(x)[pair.configuration]: float("inf") for x in ("good", "cliff")}
        with lanewise.options(device="cpu", threads=1):
            for launch in least:
                launch(*arguments)
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                for launch in least:
                    start = time.perf_counter()
                    launch(*arguments)
                    least[launch] = min(least[launch], time.perf_counter() - start)
        good, cliff = least.values()
        print(f"{pair.name:35}{good * 1e3:10.4f}{cliff * 1e3:10.4f}{cliff / good:7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="name",
        help="the start of a name, such as band, python/, workloads or founding (default: all)",
    )
    parser.add_argument("--set", choices=SETS, help="only this set of pairs")
    parser.add_argument("--keep", type=Path, help="a folder that keeps results of unchanged code")
    parser.add_argument("--dump", type=Path, help="a folder for each kernel's IR, PTX and SASS")
    parser.add_argument("--time", action="store_true", help="time each pair on the CPU instead")
    options = parser.parse_intermixed_args()
    sys.stdout.reconfigure(line_buffering=True)
    sets = {x: pairs(x, options.names) for x in ([options.set] if options.set else SETS)}
    if options.time:
        time_pairs([pair for chosen in sets.values() for pair in chosen])
        return
    for folder in filter(None, (options.keep, options.dump)):
        folder.mkdir(parents=True, exist_ok=True)

    print(f"{builds.versions()}, {builds.TARGET}")
    bench = Bench(options.keep, options.dump)
    for name, chosen in sets.items():
        if chosen:
            weigh_pairs(bench, name, chosen)
    if options.names or not options.set:
        bench.workloads(options.names)
        bench.founding(options.names)
    if bench.against_nvcc:
        ratios, origins = zip(*bench.against_nvcc, strict=True)
        print(
            f"\nOn {len(ratios)} well-written CUDA kernels our work is at most {max(ratios):.3f} "
            f"of nvcc's, and {sum(x != 'lanewise' for x in origins)} took nvcc's code."
        )
    print(f"Short of a mark: {len(bench.missed)}.")
    if bench.wrong:
        sys.exit(f"Wrong results: {', '.join(bench.wrong)}")


if __name__ == "__main__":
    main()

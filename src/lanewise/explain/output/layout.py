"""What the terminal and the page both show, as plain text."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from lanewise.errors import Location
from lanewise.explain.comparison import Comparison
from lanewise.explain.profile import Line
from lanewise.explain.reports import Figures, Note, Report
from lanewise.explain.source import text_at

Result = Report | Comparison


class Row(NamedTuple):
    location: Location
    text: str
    share: float
    counters: dict[str, str]
    remarks: list[tuple[int, Note]]
    """Each with its rank."""
    follows_gap: bool


def reports_in(results: Sequence[Result]) -> list[Report]:
    found = ([x] if isinstance(x, Report) else [x.first, x.second] for x in results)
    return list({id(report): report for reports in found for report in reports}.values())


def printable(text: str) -> str:
    """Source text must not steer a terminal, or reorder what is around it."""
    return re.sub(
        "[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "?", text.expandtabs(4)
    )


def short_path(file: str) -> str:
    return printable(file.removeprefix(os.getcwd() + os.sep))


def summary(report: Report) -> str:
    grid, block = (
        "x".join(map(str, x)).removesuffix("x1").removesuffix("x1") for x in report.geometry[:2]
    )
    launch = f"grid {grid}, block {block}" if report.is_launch else f"block {block}"
    blocks = math.prod(report.geometry.grid)
    if 0 < report.counted_blocks < blocks:
        launch += f", {report.counted_blocks} blocks counted"
    return f"{short_path(report.location.file)}:{report.location.line}, {report.target}, {launch}"


def sentence(note: Note) -> str:
    lines = sorted(note.also)
    also = ", ".join(f"{x.line if x.file == note.file else short_path(str(x))}" for x in lines)
    return (
        printable(note.message)
        + "."
        + f" Also on line{'s' * (len(lines) > 1)} {also}." * bool(lines)
    )


def amount(work: float) -> str:
    power = min(int(math.log10(max(work, 1)) // 3), 4)
    return f"{work / 1000**power:.3g}{['', 'k', 'M', 'G', 'T'][power]}" if power else f"{work:.0f}"


_FIGURES: dict[str, tuple[Callable[[Figures], float | None], Callable[[float], str]]] = {
    "work": (lambda x: x.work, amount),
    "registers": (lambda x: x.resources.registers, str),
    "stack": (lambda x: x.resources.stack_bytes, "{} B".format),
    "spills": (lambda x: x.resources.spill_bytes, "{} B".format),
    "shared": (lambda x: x.resources.shared_bytes, "{} B".format),
    "occupancy": (lambda x: x.resources.occupancy, "{:.0%}".format),
}


def table(builds: Sequence[Figures]) -> dict[str, list[str]]:
    """By column, without those that say nothing."""
    columns = {}
    for name, (read, spell) in _FIGURES.items():
        numbers = [read(build) for build in builds]
        if any(x or (x == 0 and name != "spills") for x in numbers):
            columns[name] = ["" if x is None else spell(x) for x in numbers]
    return columns


def _counters(report: Report, location: Location) -> dict[str, str]:
    """An estimate is good enough to shade lines by, but not to quote."""
    found = {}
    if report.vendor and report.vendor.counted and location in report.vendor.counted.lines:
        found[report.vendor.compiler] = amount(report.vendor.counted.lines[location].work)
    line: Line | None = report.profile.lines.get(location) if report.ours.counted else None
    if line:
        found |= {"work": amount(line.work), "lanes": f"{line.active:.0%}"}
        figures = line.sectors, line.bank_conflicts, line.collisions
        for name, figure in zip(("sectors", "conflicts", "collisions"), figures, strict=True):
            found |= {} if figure is None else {name: f"{figure:.1f}"}
    return found


def columns_of(report: Report, rows: Sequence[Row]) -> list[str]:
    names = [x.compiler for x in report.figures[:-1]]
    names += "work", "lanes", "sectors", "conflicts", "collisions"
    return [name for name in names if any(name in row.counters for row in rows)]


def listing(report: Report, least_share: float, reach: int) -> Iterator[tuple[str, list[Row]]]:
    """By file: the lines with a remark or that share of the work, and short gaps between them."""
    wanted = {note.location for note in report.remarks}
    for profile in report.profile, report.vendor and report.vendor.counted:
        lines = profile.by_line if profile else ()
        wanted |= {
            x for x in lines if profile and profile.share_at(x) >= least_share and text_at(x)
        }
    if not least_share:
        wanted.add(report.location)
    ordered = sorted(wanted, key=lambda x: (x.file != report.location.file, x))
    for file, group in groupby(ordered, key=lambda x: x.file):
        rows: list[Row] = []
        for _, number in group:
            gap = number - rows[-1].location.line - 1 if rows else 0
            for n in range(number - gap * (gap <= reach), number + 1):
                at = Location(file, n)
                remarks = [(k, x) for k, x in enumerate(report.remarks, 1) if x.location == at]
                text, share = printable(text_at(at)), report.profile.share_at(at)
                rows.append(Row(at, text, share, _counters(report, at), remarks, gap > reach))
        yield short_path(file), rows
